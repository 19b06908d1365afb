//go:build e2e

package e2e

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

const (
	defaultSecrets = "/api/v1/namespaces/default/secrets"
	systemSecrets  = "/api/v1/namespaces/kube-system/secrets"
)

// TestRotate loses a control plane to a thief, and replaces every key. The whole site and the workstation lose power in the middle.
func TestRotate(t *testing.T) {
	w := newWorkstation(t, lab.BalancerHost, "hardening: {encryptSecrets: true}\nkubeletConfiguration: {serverTLSBootstrap: true}")
	cp1, cp2, stolen, till := w.list("cp1", roleInit), w.list("cp2", roleControlPlane), w.list("cp3", roleControlPlane), w.list("till", roleWorker)
	w.install(cp1, cp2, stolen, till)
	w.converge(cp1, cp2, stolen, till)
	w.logIn()
	const merge = "kubeconfig --secrets secrets.yaml --merge"
	w.succeed(merge)
	w.must(w.admin.Submit(w.ctx, defaultSecrets, "{metadata: {name: precious}, stringData: {key: value}}", nil))
	loot := w.steal(stolen, cp1)
	w.equal("what the disk does not open before", strings.Join(loot.doors(cp1, till, false), ", "), "")

	earlier := cp1.keepWriting(w.admin)
	rotation := w.start("rotate --all --gone cp3 --yes")
	rotation.awaitWords("Stage 2 of 5", "cp2: ")
	rotation.kill()
	w.must(errors.Join(cp2.PowerCut(w.ctx), cp1.PowerCut(w.ctx), till.PowerCut(w.ctx)))
	w.contains("a change meanwhile", w.exits(1, "apply cluster.yaml --yes").said, "first finish that")

	w.powerOn(cp1, cp2)
	w.until("a control plane answers", short, func() error {
		if r := w.start("status --node cp1 -o json").wait(); r.out == "" {
			return errors.New(r.said)
		}
		return nil
	})
	rotation = w.start("rotate")
	rotation.awaitWords("Going on with", "till: It does not answer", "--gone till")
	w.powerOn(till)
	rotation.awaitWords("Stage 3 of 5")
	w.logIn()
	later := cp1.keepWriting(w.admin)
	ended := rotation.wait()
	w.equal("the exit code of rotate", ended.code, 0)
	w.contains("its last words", ended.out, "on cp1, cp2, till", "New backup: cp1:", "New backup: cp2:")
	later.more()
	earlier.checkNoneLost(cp1)
	later.checkNoneLost(cp2)

	const byKubeconfig = "status --node cp1 --context admin@quay"
	w.contains("the kubeconfig from before", w.exits(1, byKubeconfig).said, "refuses your certificate")
	w.succeed(merge)
	w.succeed(byKubeconfig + " --wait")

	// A new machine joins with what generate makes of the secrets file, which is what the others have.
	w.equal("the machines' files, against the cluster file", w.results(0, "plan cluster.yaml"), "cp1 unchanged, cp2 unchanged, cp3 not-joined, till unchanged")
	w.listed = slices.DeleteFunc(w.listed, func(n *node) bool { return n == stolen })
	cp4 := w.list("cp4", roleControlPlane)
	w.install(cp4)
	w.converge(cp1, cp2, cp4, till)
	for _, cp := range []*node{cp1, cp2, cp4} {
		w.equal("what the disk opens on "+cp.Name, strings.Join(loot.doors(cp, till, true), ", "), "")
		w.equal("the Secret, on "+cp.Name, string(get[corev1.Secret](cp, defaultSecrets+"/precious").Data["key"]), "value")
	}
	loot.checkNothingOldIsLeft(cp1)
	w.checkPodsWork(cp1, till)
	loot.checkDoesNotJoin(stolen, cp1, cp2, cp4, till)
}

// loot is a copy of a control plane's disk.
type loot struct {
	*workstation
	files       map[string][]byte
	cloudConfig string
	// tokens are those that its etcd has had in Secrets.
	tokens map[string]string
}

func (w *workstation) steal(n, via *node) loot {
	l := loot{w, map[string][]byte{}, w.files(n), map[string]string{"a bootstrap token of the user's": "abcdef.0123456789abcdef"}}
	w.must(w.admin.Submit(w.ctx, systemSecrets, `{metadata: {name: bootstrap-token-abcdef}, type: bootstrap.kubernetes.io/token,
stringData: {token-id: abcdef, token-secret: "0123456789abcdef", usage-bootstrap-authentication: "true", description: mine}}`, nil))
	w.must(w.admin.Submit(w.ctx, defaultSecrets, "{metadata: {name: lasting, annotations: {kubernetes.io/service-account.name: default}}, type: kubernetes.io/service-account-token}", nil))
	l.tokens["a stored service-account token"] = w.storedToken(via)
	l.tokens["cluster_token"] = domain.Token(regexp.MustCompile(`cluster_token: "(\w+)"`).FindStringSubmatch(l.cloudConfig)[1]).BootstrapToken()

	w.must(n.PowerCut(w.ctx))
	for _, place := range []string{"/etc/kubernetes", "/var/lib/kubelet"} {
		w.must(n.WithDisk(w.ctx, place, func(dir string) error {
			for _, pattern := range []string{"*.conf", "pki/*.*", "pki/etcd/*", "kairos-kubeadm/*"} {
				paths, _ := filepath.Glob(filepath.Join(dir, pattern))
				for _, path := range paths {
					// The kubelet's links lead out of this directory.
					if content, err := os.ReadFile(path); err == nil {
						l.files[regexp.MustCompile(`-\d{4}.*`).ReplaceAllString(strings.TrimPrefix(path, dir+"/"), "")] = content
					}
				}
			}
			return nil
		}))
	}
	return l
}

func (w *workstation) storedToken(via *node) (token string) {
	w.until("the Secret has a token", short, func() error {
		if token = string(get[corev1.Secret](via, defaultSecrets+"/lasting").Data["token"]); token == "" {
			return errors.New("it has none")
		}
		return nil
	})
	return token
}

func (l loot) pair(name string) pki.Pair {
	return pki.Pair{Cert: l.files["pki/"+name+".crt"], Key: l.files["pki/"+name+".key"]}
}

func (l loot) loaded(pair pki.Pair) tls.Certificate {
	l.t.Helper()
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	l.must(err)
	return certificate
}

// forged is a token that the cluster takes now, signed anew with the disk's key.
func (l loot) forged(via *node) string {
	var issued struct{ Status struct{ Token string } }
	l.must(via.api().Submit(l.ctx, "/api/v1/namespaces/default/serviceaccounts/default/token", "spec: {}", &issued))
	key, err := keyutil.ParsePrivateKeyPEM(l.files["pki/sa.key"])
	l.must(err)
	signed := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"RS256"}`)) + "." + strings.Split(issued.Status.Token, ".")[1]
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(rand.Reader, key.(*rsa.PrivateKey), crypto.SHA256, sum[:])
	l.must(err)
	return signed + "." + base64.RawURLEncoding.EncodeToString(signature)
}

// doors tries all that the disk has on a control plane and a worker, and names those that are open, or else those that are shut.
// The API server is checked against the disk's own CA, as a pod from before would.
func (l loot) doors(cp, worker *node, open bool) (found []string) {
	admin, err := lab.Login(string(l.files["admin.conf"]))
	l.must(err)
	anyServer := func(certificate tls.Certificate) *tls.Config {
		login := showing(admin, certificate)
		login.InsecureSkipVerify = true
		return login
	}
	tomorrow, kubelet := time.Now().Add(24*time.Hour), l.files["pki/kubelet-client"]
	master, etcdRoot := l.certificate(l.pair("ca"), tomorrow, "thief", "system:masters"), l.certificate(l.pair("etcd/ca"), tomorrow, "root", "root")
	type door struct {
		login  *tls.Config
		url    string
		header []string
	}
	// Any user may read it, and nobody else.
	kubernetes := cp.at("6443") + "/apis"
	doors := map[string]door{
		"the API with admin.conf":            {showing(admin, admin.Certificates[0]), kubernetes, nil},
		"the API with a new certificate":     {showing(admin, master), kubernetes, nil},
		"the API as the kubelet":             {showing(admin, l.loaded(pki.Pair{Cert: kubelet, Key: kubelet})), kubernetes, nil},
		"the API as the front proxy":         {showing(admin, l.loaded(l.pair("front-proxy-client"))), kubernetes, []string{"X-Remote-User", "thief"}},
		"etcd as the API server":             {anyServer(l.loaded(l.pair("apiserver-etcd-client"))), cp.at("2379") + "/version", nil},
		"etcd with a new certificate":        {anyServer(etcdRoot), cp.at("2379") + "/version", nil},
		"etcd as a peer":                     {anyServer(etcdRoot), cp.at("2380") + "/members", nil},
		"the worker's kubelet":               {anyServer(master), worker.at("10250") + "/pods", nil},
		"the node API of the control plane":  {anyServer(master), cp.at(nodeAPI) + "/v1/status", nil},
		"the node API of the worker":         {anyServer(master), worker.at(nodeAPI) + "/v1/status", nil},
		"the node API with the disk's admin": {anyServer(admin.Certificates[0]), cp.at(nodeAPI) + "/v1/status", nil},
	}
	tokens := maps.Clone(l.tokens)
	tokens["a forged token"] = l.forged(cp)
	for name, token := range tokens {
		doors["the API with "+name] = door{showing(admin, tls.Certificate{}), kubernetes, []string{"Authorization", "Bearer " + token}}
	}
	for name, d := range doors {
		var code int
		// Only an answer counts as a refusal, and not a server that is away.
		l.until(name+" is answered", short, func() (err error) {
			code, err = l.ask(d.login, http.MethodGet, d.url, nil, d.header...)
			if code == http.StatusOK || code == http.StatusUnauthorized || err != nil && regexp.MustCompile(`remote error: tls: (unknown certificate authority|bad certificate)`).MatchString(err.Error()) {
				return nil
			}
			return errors.Join(fmt.Errorf("it answers %d", code), err)
		})
		if (code == http.StatusOK) == open {
			found = append(found, name)
		}
	}
	return found
}

func (l loot) checkNothingOldIsLeft(via *node) {
	code, err := l.ask(&tls.Config{InsecureSkipVerify: true}, http.MethodGet, via.at("6443")+"/apis", nil, "Authorization", "Bearer "+l.storedToken(via))
	l.must(err)
	l.equal("the answer to the token that the Secret has now", code, http.StatusOK)

	oldKey := regexp.MustCompile(`secret: "(.+)"`).FindSubmatch(l.files["kairos-kubeadm/encryption.yaml"])[1]
	shared := base64.StdEncoding.EncodeToString(get[corev1.Secret](via, systemSecrets+"/kairos-kubeadm-encryption").Data["key"])
	l.succeed("backup get latest after.tar.gz --node " + via.Name)
	// etcd's snapshot is left out, since old versions of objects stay in it for some minutes.
	var keys string
	for name, content := range l.untar("after.tar.gz") {
		if !strings.Contains(name, "snapshot") {
			keys += content
		}
	}
	l.contains("the new backup", keys, shared)
	published := fmt.Sprint(get[corev1.ConfigMap](via, "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication").Data,
		get[corev1.ConfigMap](via, configMaps+"/kube-root-ca.crt").Data)
	l.contains("what aggregated APIs trust", published, "requestheader-client-ca-file:-----BEGIN")
	l.equal("the backup has the old encryption key", strings.Contains(keys, string(oldKey)), false)
	for _, name := range []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.key", "sa.pub"} {
		line := strings.Split(string(l.files["pki/"+name]), "\n")[5]
		l.equal("the old "+name+" is in the backup, in the cluster or in a file", strings.Contains(keys+published+l.read("secrets.yaml")+l.workstation.files(via), line), false)
	}
}

// checkPodsWork needs the new tokens of CoreDNS and kube-proxy for a new Service, and the kubelet's new serving certificate for the log.
func (w *workstation) checkPodsWork(via, on *node) {
	const pods = "/api/v1/namespaces/default/pods"
	w.must(w.admin.Submit(w.ctx, "/api/v1/namespaces/default/services", "{metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}", nil))
	w.must(w.admin.Submit(w.ctx, pods, fmt.Sprintf(`{metadata: {name: web, labels: {app: web}}, spec: {nodeName: %s, containers: [{name: web, image: %q,
args: [sh, -c, "echo served >/index.html; exec busybox httpd -f -p 80 -h /"]}]}}`, via.Name, image.Workload), nil))
	w.must(w.admin.Submit(w.ctx, pods, fmt.Sprintf(`{metadata: {name: client}, spec: {nodeName: %s, containers: [{name: client, image: %q,
args: [sh, -c, "while :; do busybox timeout 5 busybox wget -qO- http://web.default.svc.cluster.local; busybox sleep 1; done"]}]}}`, on.Name, image.Workload), nil))
	w.until("a new pod reaches a new Service", short, func() error {
		var log string
		if err := w.admin.Get(w.ctx, pods+"/client/log", &log); err != nil || !strings.Contains(log, "served") {
			return errors.Join(errors.New(log), err)
		}
		return nil
	})
}

// checkDoesNotJoin boots the machine as it was taken, and then blank with its cloud-config. Its new owner has a shell on it.
func (l loot) checkDoesNotJoin(stolen *node, members ...*node) {
	// At first its etcd must be running, and without a quorum.
	for _, words := range []string{"etcd is not ready.*has another CA than this node", "TokenRejected"} {
		l.powerOn(stolen)
		l.until("the machine has found that it is shut out", long, func() error {
			status, err := stolen.Status(l.ctx)
			if err != nil || !regexp.MustCompile(words).MatchString(fmt.Sprint(status, status.Notes)) {
				return errors.Join(errors.New(status.String()), err)
			}
			l.lab.Logf("%s: %s", stolen.Name, status)
			return nil
		})
		l.equal("the cluster has its Node", errors.Is(l.admin.Get(l.ctx, "/api/v1/nodes/"+stolen.Name, nil), lab.ErrNotFound), true)
		l.must(stolen.Wipe(l.ctx))
	}
	l.converge(members...)
}
