package kubeletaccess

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	ApproveServing api.Reason = "ApproveServing"
)

// askEvery is for a cluster whose own settings ask for no such certificate, where one node's still may.
const askEvery = 2 * time.Minute

type request = certificatesv1.CertificateSigningRequest

type serving struct {
	*concern.Node `json:"-"`
	// Sound are the requests to approve, and Left says of each other node's why not.
	Sound []request `json:"-"`
	Left  []string
}

// Serving approves the serving certificates that kubelets ask for with serverTLSBootstrap. It denies none, so a person still can approve it.
func Serving() concern.Rule {
	var idle engine.Tries
	return concern.Of[serving]{
		Name: "serving certificates", Needs: concern.Healthy, Decide: serving.decide,
		Observe: func(ctx context.Context, n *concern.Node) serving { return observeServing(ctx, n, &idle) },
		Actions: engine.Actions[serving]{ApproveServing: serving.approve},
	}
}

func observeServing(ctx context.Context, n *concern.Node, idle *engine.Tries) serving {
	found, client := serving{Node: n}, n.Admin()
	if client == nil || n.Cluster.Live.Kubelet.Get("serverTLSBootstrap") != true && idle.Within("", askEvery) {
		return found
	}
	pending, _ := client.PendingServingRequests(ctx) // Other rooms say why the cluster cannot be read.
	if len(pending) == 0 {
		*idle = idle.Then("", nil)
		return found
	}
	c := claims{owners: map[string][]string{}, apiServer: n.Disk.Content(n.Files().InPKI("apiserver.crt"))}
	if len(c.apiServer) == 0 || client.EachNode(ctx, c.add) != nil {
		return found
	}
	for _, plane := range n.Cluster.Planes {
		c.planes = append(c.planes, plane.Name)
	}
	for _, peer := range slices.Concat(n.KnownPeers(), n.Config.Peers) {
		if endpoint, err := domain.ParseEndpoint(peer); err == nil {
			c.peers = append(c.peers, endpoint.Host)
		}
	}
	for _, key := range []string{"serviceSubnet", "podSubnet"} {
		c.inner = append(c.inner, domain.Ranges(n.Cluster.Live.Cluster.Text("networking", key))...)
	}
	for _, r := range pending {
		if err := c.check(r); err == nil {
			found.Sound = append(found.Sound, r)
		} else {
			found.Left = append(found.Left, fmt.Sprintf("%.63s (%v)", r.Name, err))
		}
	}
	return found
}

// claims are the names and addresses in a cluster. A kubelet writes its own Node's, so that it shows one proves little.
type claims struct {
	// owners has the Nodes that show each address, and under its name each Node itself.
	owners map[string][]string
	// planes are the control planes' names, and peers the hosts of other API servers, which need not be Nodes yet.
	planes, peers []string
	// apiServer is a certificate of one, and inner are the ranges of the Services and the pods.
	apiServer []byte
	inner     []netip.Prefix
}

func (c claims) add(node corev1.Node) {
	own := []string{node.Name}
	for _, shown := range node.Status.Addresses {
		if address, err := netip.ParseAddr(shown.Address); err == nil && !slices.Contains(own, address.Unmap().String()) {
			own = append(own, address.Unmap().String())
		}
	}
	for _, name := range own {
		c.owners[name] = append(c.owners[name], node.Name)
	}
}

// check keeps a worker from getting a certificate of the cluster's CA with which it could pose as another.
func (c claims) check(r request) error {
	node, isNode := strings.CutPrefix(r.Spec.Username, "system:node:")
	block, _ := pem.Decode(r.Spec.Request)
	if !isNode || !slices.Contains(r.Spec.Groups, "system:nodes") || !slices.Contains(c.owners[node], node) || block == nil {
		return errors.New("it is not from a Node of the cluster")
	}
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || asked.Subject.CommonName != r.Spec.Username || !slices.Equal(asked.Subject.Organization, []string{"system:nodes"}) ||
		len(asked.EmailAddresses)+len(asked.URIs) > 0 || slices.ContainsFunc(r.Spec.Usages, notForServing) {
		return errors.New("it asks for more than a kubelet's serving certificate")
	}
	if slices.ContainsFunc(asked.DNSNames, func(name string) bool { return name != node }) {
		return fmt.Errorf("it has another name than %s", node)
	}
	names := slices.Clone(asked.DNSNames)
	for _, ip := range asked.IPAddresses {
		address, _ := netip.AddrFromSlice(ip)
		address = address.Unmap()
		if !slices.Equal(c.owners[address.String()], []string{node}) || !address.IsGlobalUnicast() ||
			slices.ContainsFunc(c.inner, func(r netip.Prefix) bool { return r.Contains(address) }) {
			return fmt.Errorf("%s is not the address of %s alone", address, node)
		}
		names = append(names, address.String())
	}
	// A control plane has the CA's key anyway.
	if i := slices.IndexFunc(names, func(name string) bool { return pki.Names(c.apiServer, name) || slices.Contains(c.peers, name) }); i >= 0 && !slices.Contains(c.planes, node) {
		return fmt.Errorf("%s is also an API server's", names[i])
	}
	return nil
}

func notForServing(usage certificatesv1.KeyUsage) bool {
	return usage != certificatesv1.UsageDigitalSignature && usage != certificatesv1.UsageKeyEncipherment && usage != certificatesv1.UsageServerAuth
}

func (n serving) decide(p *engine.Plan) {
	if len(n.Left) > 0 {
		p.Note("These requests for a kubelet's serving certificate are left to you: %s. Logs and exec fail on such a node until you run `kubectl certificate approve`.", api.Some(n.Left))
	}
	if len(n.Sound) > 0 && n.Configured() {
		p.Add(api.Act(ApproveServing, "Approving the kubelets' serving certificates, which logs and exec need."))
	}
}

func (n serving) approve(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) (failures error) {
		for _, r := range n.Sound {
			failures = errors.Join(failures, client.Approve(ctx, r, "It has only the Node's own name and addresses."))
		}
		return failures
	})
}
