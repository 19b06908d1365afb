//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/tests/lab"
)

const plaintext = "not-for-the-disk"

// checkEncrypted fails unless the node's API server reads the Secret, and its etcd holds only ciphertext.
func (n *node) checkEncrypted(name string) {
	n.c.t.Helper()
	n.c.equal("the Secret through "+n.Name, string(get[corev1.Secret](n, "/api/v1/namespaces/default/secrets/"+name).Data["key"]), plaintext)
	stored := n.sh("etcdctl get --print-value-only /registry/secrets/default/" + name)
	n.c.equal("etcd holds the Secret as ciphertext", strings.HasPrefix(stored, "k8s:enc:secretbox:") && !strings.Contains(stored, plaintext), true)
}

func (n *node) createSecret(name string) {
	n.c.t.Helper()
	n.sh("kubectl --server https://" + n.Address.String() + ":6443 create secret generic " + name + " --from-literal key=" + plaintext)
}

const encryptionConfig = "/etc/kubernetes/kairos-kubeadm/encryption.yaml"

// checkKubeletBenchmark looks where kube-bench's checks 4.1.1 and 4.2.12 do.
func (n *node) checkKubeletBenchmark() {
	n.c.t.Helper()
	n.c.equal("the modes of the kubelet's unit files on "+n.Name,
		n.sh("stat -c %a /etc/systemd/system/kubelet.service.d/10-kubeadm.conf $(systemctl show --value -p FragmentPath kubelet)"), "600\n600")
	var config struct{ TLSCipherSuites []string }
	n.c.must(yaml.Unmarshal([]byte(n.sh("cat /var/lib/kubelet/config.yaml")), &config))
	known := regexp.MustCompile(`^TLS_ECDHE_(ECDSA|RSA)_WITH_(AES_128_GCM_SHA256|AES_256_GCM_SHA384|CHACHA20_POLY1305)$`)
	n.c.equal("the number of the kubelet's ciphers on "+n.Name, len(config.TLSCipherSuites), 6)
	for _, cipher := range config.TLSCipherSuites {
		n.c.equal("kube-bench knows "+cipher, known.MatchString(cipher), true)
	}
}

// checkReleasedKeyFile gives the node its key in the first release's layout, which must be mended without a restart.
func (n *node) checkReleasedKeyFile() {
	n.c.t.Helper()
	file, manifests, server := n.sh("cat "+encryptionConfig), n.manifests(), n.process("kube-apiserver")
	head, _, _ := strings.Cut(file, "providers:\n")
	key := regexp.MustCompile(`secret: "[^"]+"`).FindString(file)
	n.c.equal("the first release finds the key", key != "", true)
	n.write(encryptionConfig+".new", head+"providers:\n      - {secretbox: {keys: [{name: kairos-kubeadm, "+key+"}]}}\n      - {identity: {}}\n")
	n.sh("chmod 600 " + encryptionConfig + ".new; mv " + encryptionConfig + ".new " + encryptionConfig)
	n.c.wait("the key has left the first line on "+n.Name, short, n.succeeds("grep -qx ' *- secretbox:' "+encryptionConfig))
	n.mustCLI("apply")
	n.c.equal("the file is as a new node's", n.sh("cat "+encryptionConfig) == file, true)
	n.c.equal("the manifests", n.manifests(), manifests)
	n.c.equal("the API server's process", n.process("kube-apiserver"), server)
}

// TestHardened brings a cluster up with the CIS profile and encrypted Secrets.
func TestHardened(t *testing.T) {
	const (
		hardened = "hardening: {profile: cis, encryptSecrets: true}"
		ownValue = "clusterConfiguration: {apiServer: {extraArgs: {audit-log-maxage: 7}}}"
	)
	c := newCluster(t, lab.BalancerHost)
	cp1, cp2, worker := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current), c.add("worker1", roleWorker, current)
	cp1.configure(ownSecret, hardened, ownValue)
	cp2.configure(ownSecret, hardened, ownValue)
	worker.configure(hardened)
	c.powerOn(cp1, cp2, worker)
	c.settle(cp1, cp2, worker)

	cp1.createSecret("first")
	cp2.checkEncrypted("first")
	cp2.createSecret("second")
	cp1.checkEncrypted("second")
	cp1.deploy("client", worker).pod()
	for _, n := range []*node{cp1, cp2} {
		c.contains("the API server of "+n.Name, n.sh("pgrep -ax kube-apiserver"), "--profiling=false", "--audit-log-maxage=7")
		n.checkReleasedKeyFile()
		c.equal("the line that kube-bench prints on "+n.Name, n.sh("sed -n '/providers:/{n;p}' "+encryptionConfig), "- secretbox:")
		n.sh("grep -q '\"resource\":\"secrets\"' /var/log/kubernetes/audit/audit.log; test -z \"$(grep " + plaintext + " /var/log/kubernetes/audit/audit.log)\"")
	}
	for _, n := range []*node{cp1, cp2, worker} {
		c.equal("files that others can read on "+n.Name, n.sh("find /etc/kubernetes /var/lib/kubelet/config.yaml -type f -perm /077"), "")
		n.sh("grep -qx 'podPidsLimit: 4096' /var/lib/kubelet/config.yaml")
		n.checkKubeletBenchmark()
	}
	worker.sh("systemctl restart kubelet")
	c.wait("the kubelet starts with the benchmark's names for its ciphers", short, worker.succeeds("curl -sf http://127.0.0.1:10248/healthz"))
	worker.sh("test ! -e /etc/kubernetes/kairos-kubeadm")
	c.equal("a worker may read the key", worker.sh("kubectl --kubeconfig /etc/kubernetes/kubelet.conf -n kube-system auth can-i get secret/kairos-kubeadm-encryption | cut -c1-2"), "no")
	cp1.sh("kairos-kubeadm backup create; busybox tar -tzf $(ls /var/lib/kairos/kubeadm/backups/* | tail -n 1) | grep -q encryption.yaml")

	// New join secrets keep the key, and switching encryption off would lose the Secrets.
	c.must(cp1.Configure(cloudConfig(cp1.Name, roleInit, "a-new-token", c.endpoint), "security: {controlPlaneSecret: a-new-secret-for-the-control-planes}", hardened, ownValue))
	cp1.mustCLI("apply")
	cp1.checkEncrypted("first")
	cp2.configure(ownSecret, "hardening: {profile: cis}", ownValue)
	cp2.MayBlock = []lab.Reason{"ChangeRefused"}
	out, _ := cp2.cli("apply")
	c.contains("the refusal", out, "ChangeRefused", "hardening.encryptSecrets")
	cp2.checkEncrypted("second")
}

// TestEncryptLater switches encryption on in one control plane's file, on a cluster that has Secrets already.
func TestEncryptLater(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	cp1, cp2 := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current)
	cp1.configure(ownSecret)
	cp2.configure(ownSecret)
	c.powerOn(cp1, cp2)
	c.settle(cp1, cp2)
	cp1.createSecret("old")

	cp1.configure(ownSecret, "hardening: {encryptSecrets: true}")
	cp1.mustCLI("apply")
	c.wait("both control planes encrypt", long, cp2.succeeds("test -e /etc/kubernetes/kairos-kubeadm/encrypted"))
	c.settle(cp1, cp2)
	cp2.createSecret("new")
	cp1.checkEncrypted("new")
	cp2.checkEncrypted("old")
}
