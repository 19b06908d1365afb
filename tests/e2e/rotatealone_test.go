//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/tests/lab"
)

// handWrittenSecrets is as the manual has it.
const handWrittenSecrets = `format: 1
endpoint: %s
init: cp1
clusterToken: %s
controlPlaneSecret: none
ca:
  certificate: %q
  key: %q
`

// TestRotateAlone replaces one kind of key at a time, on a lone control plane whose files generate has not made. Then it is upgraded.
func TestRotateAlone(t *testing.T) {
	w := newWorkstation(t, firstNode, "")
	cp := w.add("cp1", roleInit, previous)
	cp.configure("management:", "hardening: {encryptSecrets: true}", "security: {controlPlaneSecret: only-control-planes-know-this-one}")
	w.powerOn(cp)
	w.settle(cp)
	secrets := fmt.Sprintf(handWrittenSecrets, w.endpoint, clusterToken, cp.sh("cat /etc/kubernetes/pki/ca.crt"), cp.sh("cat /etc/kubernetes/pki/ca.key"))
	w.must(os.WriteFile(w.path("secrets.yaml"), []byte(secrets), 0o600))
	first, err := lab.Login(w.logIn())
	w.must(err)
	w.must(w.admin.Submit(w.ctx, defaultSecrets, "{metadata: {name: precious}, stringData: {key: value}}", nil))

	keys := map[string]string{
		"--join-secrets":        "grep cluster_token " + lab.CloudConfigPath,
		"--service-account-key": "sha256sum /etc/kubernetes/pki/sa.*",
		"--encryption-key":      "sha256sum /etc/kubernetes/kairos-kubeadm/encryption.yaml",
		"--ca":                  "cd /etc/kubernetes/pki; sha256sum ca.* front-proxy-ca.* etcd/ca.*",
	}
	for _, flag := range []string{"--join-secrets", "--service-account-key", "--encryption-key", "--ca", "--ca"} {
		before := map[string]string{}
		for kind, script := range keys {
			before[kind] = cp.sh(script)
		}
		w.succeed("rotate --yes " + flag)
		for kind, script := range keys {
			for line := range strings.Lines(cp.sh(script)) {
				w.equal(fmt.Sprintf("after %s, this has changed: %s", flag, line), !strings.Contains(before[kind], strings.TrimSpace(line)), kind == flag)
			}
		}
		w.logIn()
		w.equal("the Secret after "+flag, string(get[corev1.Secret](cp, defaultSecrets+"/precious").Data["key"]), "value")
	}
	w.equal("the pods of kube-proxy and CoreDNS that were restarted", cp.sh("kubectl -n kube-system get pods -l k8s-app -o jsonpath={..restartCount} | tr -d '0 '"), "")
	w.checkPodsWork(cp, cp)

	// kubeadm issues the API server's certificate anew.
	reboot := w.start("reboot --node cp1")
	cp.Image.Kubernetes = current
	cp.comeBack()
	w.equal("the exit code of reboot", reboot.wait().code, 0)
	w.settle(cp)
	w.checkVersions(current, cp)
	w.answers("a client that knows only the first CA", http.StatusOK, showing(first, tls.Certificate{}), http.MethodGet, cp.at("6443")+"/version", nil)
}
