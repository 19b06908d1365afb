//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/clusterprofile"
)

// The names are those of examples/hub/rbac.yaml.
const (
	argoCDEntry  = "/api/v1/namespaces/argocd/secrets/cluster-shop-12"
	tokenEntry   = "/api/v1/namespaces/cluster-inventory/secrets/shop-12"
	profileEntry = "/apis/multicluster.x-k8s.io/v1alpha2/namespaces/cluster-inventory/clusterprofiles/shop-12"
	bothEntries  = " --name shop-12 --argocd-namespace argocd --cluster-profile-namespace cluster-inventory"
	noEntries    = `found=$(kubectl get -A secrets,clusterprofiles -l region -o name); test -z "$found"`
)

// keepAccess writes a kubeconfig, and returns the kubectl that uses only that.
func (n *node) keepAccess(name, server string, ca []byte, token string) (kubectl string) {
	n.c.t.Helper()
	n.write("/run/"+name+".conf", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: it,
  contexts: [{name: it, context: {cluster: it, user: it}}], users: [{name: it, user: {token: %q}}],
  clusters: [{name: it, cluster: {server: %q, certificate-authority-data: %q}}]}`, token, server, base64.StdEncoding.EncodeToString(ca)))
	return "kubectl --kubeconfig /run/" + name + ".conf "
}

// becomeHub gives shop-12 exactly the documented rights, and returns its credentials.
func (n *node) becomeHub(crd string) (ca []byte, token string) {
	n.c.t.Helper()
	rights, err := os.ReadFile("../../examples/hub/rbac.yaml")
	n.c.must(err)
	n.write("/run/hub.yaml", crd+"\n---\n"+string(rights))
	n.sh("kubectl create namespace argocd; kubectl create namespace cluster-inventory; kubectl create -f /run/hub.yaml")
	n.c.wait("the hub has issued a token", short, n.succeeds("kubectl -n kube-system get secret register-shop-12 -o jsonpath={.data.token} | grep -q ."))
	issued := get[corev1.Secret](n, "/api/v1/namespaces/kube-system/secrets/register-shop-12").Data
	return issued["ca.crt"], string(issued["token"])
}

// asArgoCD returns a kubectl with Argo CD's access.
func (n *node) asArgoCD(name string) (kubectl, token string) {
	n.c.t.Helper()
	server, ca, token := n.argoCDAccess()
	return n.keepAccess(name, server, ca, token), token
}

// argoCDAccess reads the cluster Secret as Argo CD does.
func (n *node) argoCDAccess() (server string, ca []byte, token string) {
	n.c.t.Helper()
	secret := get[corev1.Secret](n, argoCDEntry)
	n.c.equal("the Secret's type and name", secret.Labels["argocd.argoproj.io/secret-type"]+" "+string(secret.Data["name"]), "cluster shop-12")
	var config struct {
		BearerToken     string
		TLSClientConfig struct{ CAData []byte }
	}
	n.c.must(json.Unmarshal(secret.Data["config"], &config))
	return string(secret.Data["server"]), config.TLSClientConfig.CAData, config.BearerToken
}

// asProfileReader reads the ClusterProfile, and the Secret that it names.
func (n *node) asProfileReader() (kubectl string) {
	n.c.t.Helper()
	status := get[struct {
		Status struct {
			Version         struct{ Kubernetes string }
			AccessProviders []struct {
				Cluster struct {
					Server     string
					CA         []byte `json:"certificate-authority-data"`
					Extensions []struct{ Extension struct{ ClusterName string } }
				}
			}
		}
	}](n, profileEntry).Status
	n.c.equal("the profile's version", release(status.Version.Kubernetes), current)
	n.c.equal("the profile's access providers", len(status.AccessProviders), 1)
	cluster := status.AccessProviders[0].Cluster
	n.c.equal("the Secret that the profile names", fmt.Sprint(cluster.Extensions), "[{{shop-12}}]")
	return n.keepAccess("profile", cluster.Server, cluster.CA, string(get[corev1.Secret](n, tokenEntry).Data["token"]))
}

// hubEntries describes each of shop-12's entries.
func (n *node) hubEntries(describe func(metav1.ObjectMeta) string) string {
	n.c.t.Helper()
	var all []string
	for _, path := range []string{argoCDEntry, tokenEntry, profileEntry} {
		all = append(all, describe(get[metav1.PartialObjectMetadata](n, path).ObjectMeta))
	}
	return strings.Join(all, " ")
}

// waitHub waits until the node is Converged, with its registration in a state and with an error that mentions problem.
func (n *node) waitHub(state, problem string) {
	n.c.t.Helper()
	n.c.wait("the registration is "+state, long, func() error {
		out, err := n.try("kairos-kubeadm status -o json")
		if err != nil {
			return err
		}
		var status struct{ Hub struct{ State, Error string } }
		if err := json.Unmarshal([]byte(out), &status); err != nil {
			return err
		}
		if got := status.Hub; got.State != state || !strings.Contains(got.Error, problem) || problem == "" && got.Error != "" {
			return fmt.Errorf("it is %+v", got)
		}
		return nil
	})
}

// hubTokenEnd is when a token expires by its own word, which status must come to repeat.
func (n *node) hubTokenEnd(token string) time.Time {
	n.c.t.Helper()
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	n.c.must(err)
	var claims struct{ Exp int64 }
	n.c.must(json.Unmarshal(payload, &claims))
	end := time.Unix(claims.Exp, 0)
	n.c.wait("status has the token's end", short, func() error {
		var status struct {
			Hub struct{ TokenExpires time.Time }
		}
		out, _ := n.try("kairos-kubeadm status -o json")
		if json.Unmarshal([]byte(out), &status) != nil || status.Hub.TokenExpires.Sub(end).Abs() > time.Second {
			return fmt.Errorf("it is not %s: %s", end, out)
		}
		return nil
	})
	return end
}

// TestHub boots a cluster while its hub is off. The hub's machine is also the operator's computer.
func TestHub(t *testing.T) {
	c := newCluster(t, firstNode)
	crd, err := clusterprofile.CRD(c.ctx)
	c.must(err)
	shop, hub := c.add("shop", roleInit, current), c.add("hub", roleInit, current)
	c.must(hub.Configure(cloudConfig(hub.Name, roleInit, "another-token", hub.Address.String())))
	c.powerOn(hub)
	hub.waitStatus(lab.Converged, "")
	ca, token := hub.becomeHub(crd)
	c.must(hub.PowerCut(c.ctx))

	server := "https://" + hub.Address.String() + ":6443"
	section := func(keys string) string {
		return fmt.Sprintf("hub: {name: shop-12, %s, argoCD: {}, clusterProfile: {}, server: %q, ca: %q, token: %q}", keys, server, ca, token)
	}
	shop.configure(section("labels: {region: north, till: old}"))
	c.powerOn(shop)
	c.settle(shop)
	shop.waitHub("Pending", "the hub cannot be reached")
	c.wait("a backup is taken without the hub", short, shop.succeeds("kairos-kubeadm backup list | grep _shop_"))

	c.powerOn(hub)
	shop.waitHub("Registered", "")
	argoCD, granted := hub.asArgoCD("argocd")
	profileReader := hub.asProfileReader()
	for _, kubectl := range []string{argoCD, profileReader} {
		c.equal("the nodes that the hub sees", hub.sh(kubectl+"get nodes -o name"), "node/shop")
	}
	c.contains("the hub's identity", hub.sh(argoCD+"auth whoami"), "system:serviceaccount:kube-system:kairos-kubeadm-hub")

	refused := func(kubectl string) func() error {
		return hub.succeeds(kubectl + "get --raw /api/v1/nodes 2>&1 | grep 'must be logged in'")
	}
	// awaitToken waits until the hub has another than the one that it was last granted, and tries that in both entries.
	awaitToken := func(name string) (formerArgoCD string) {
		t.Helper()
		former := granted
		c.wait("the hub has a new token: "+name, long, func() error {
			if string(get[corev1.Secret](hub, tokenEntry).Data["token"]) == former {
				return errors.New("it has the former one")
			}
			return nil
		})
		shop.waitHub("Registered", "")
		formerArgoCD = argoCD
		argoCD, granted = hub.asArgoCD(name)
		for _, kubectl := range []string{argoCD, hub.asProfileReader()} {
			c.equal("the nodes that the hub sees with it", hub.sh(kubectl+"get nodes -o name"), "node/shop")
		}
		return formerArgoCD
	}

	// A change reaches the hub, and keeps what was added there. A token that expires takes the place of the other.
	labels := func(m metav1.ObjectMeta) string { return m.Labels["region"] + m.Labels["till"] + m.Labels["wave"] }
	c.equal("the labels", hub.hubEntries(labels), "northold northold northold")
	hub.sh("kubectl -n argocd label secret cluster-shop-12 wave=2")
	const expiring = "labels: {region: south}, tokenLifetime: 10m"
	shop.configure(section(expiring))
	shown := shop.mustCLI("plan")
	c.contains("the plan", shown, "RecordHubSettings", server)
	shown += shop.mustCLI("apply")
	c.wait("the token without an end is refused", short, refused(awaitToken("expiring")))
	issued := shop.hubTokenEnd(granted)
	c.equal("the token lasts at most ten minutes", time.Until(issued) <= 10*time.Minute, true)
	c.equal("the changed labels", hub.hubEntries(labels), "south2 south south")
	shown += shop.journal("kairos-kubeadm") + shop.mustCLI("status -o json") + shop.mustCLI("render --stages "+lab.CloudConfigPath) +
		shop.sh("kubectl -n kube-system get configmaps -o yaml")
	c.equal("a token is shown", strings.Contains(shown, token) || strings.Contains(shown, granted), false)

	// The hub's own cluster stands for another that wants the name.
	versions := func(m metav1.ObjectMeta) string { return m.ResourceVersion }
	before := hub.hubEntries(versions)
	hub.keepAccess("least", server, ca, token)
	const viaHub = " --hub-kubeconfig /run/least.conf"
	out, err := hub.cli("hub join" + viaHub + bothEntries)
	c.equal("a second shop-12 is refused", err != nil, true)
	c.contains("the refusal", out, "belongs to another cluster", shop.clusterUID())
	c.equal("the entries after the refusal", hub.hubEntries(versions), before)

	// The controller manager publishes a bundle of two CAs, as in a rotation.
	second, err := pki.NewCA(time.Now())
	c.must(err)
	shop.write("/etc/kubernetes/pki/both.crt", shop.sh("cat /etc/kubernetes/pki/ca.crt")+"\n"+string(second.Cert))
	shop.configure(section(expiring), "clusterConfiguration: {controllerManager: {extraArgs: {root-ca-file: /etc/kubernetes/pki/both.crt}}}")
	shop.mustCLI("apply")
	c.wait("the hub has both CAs", short, func() error {
		if _, ca, _ := hub.argoCDAccess(); len(pki.Pins(ca)) != 2 {
			return fmt.Errorf("it has %s", pki.Pins(ca))
		}
		return nil
	})

	// Nobody is asked for the renewal, and the former token works until its end.
	c.equal("the nodes with the former token", hub.sh(awaitToken("renewed")+"get nodes -o name"), "node/shop")
	c.equal("the token was renewed after a third of its life", shop.hubTokenEnd(granted).Sub(issued) >= 199*time.Second, true)

	// A new service-account key ends the token long before its time.
	shop.sh(`cd /etc/kubernetes/pki; rm sa.key sa.pub; kubeadm init phase certs sa; pkill -KILL -x 'kube-apiserver|kube-controller'`)
	c.must(refused(awaitToken("rekeyed"))())

	hub.write("/run/shop.conf", shop.sh("cat /etc/kubernetes/admin.conf"))
	hub.mustCLI("hub leave --kubeconfig /run/shop.conf" + viaHub)
	c.wait("Argo CD's credentials are refused", short, refused(argoCD))
	c.wait("the profile's credentials are refused", short, refused(profileReader))
	c.contains("the status after leaving", shop.mustCLI("apply"), "`hub leave` was run")
	shop.waitHub("Left", "")
	hub.sh(noEntries)

	hub.mustCLI("hub join --kubeconfig /run/shop.conf --label region=west --timeout 3m" + viaHub + bothEntries)
	again, _ := hub.asArgoCD("again")
	c.equal("the nodes after `hub join`", hub.sh(again+"get nodes -o name"), "node/shop")
	c.wait("status shows no end of the command's token", short, shop.succeeds("kairos-kubeadm status | grep 'Hub: *registered.* as shop-12$'"))
	c.equal("the labels after `hub join`", hub.hubEntries(labels), "west west west")
	c.must(refused(argoCD)())

	// Without the hub's context the command only revokes, and the node does the rest.
	out, _ = shop.cli("hub leave")
	c.contains("leaving without a hub", out, "no access any more")
	c.wait("the new credentials are refused", short, refused(again))
	c.wait("the node has deleted the entries", short, hub.succeeds(noEntries))
}
