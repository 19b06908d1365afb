//go:build e2e

package e2e

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/tests/lab"
)

const (
	// workersKey is what clusterToken alone derives, as the old provider does.
	workersKey   = "e3cd47986e37d29f33fdac2f9e2b1e9aa1b592a86aea3e4ef4770b2e608c2f4e"
	ownSecret    = "security: {controlPlaneSecret: only-control-planes-know-this-one}"
	systemSecret = "/api/v1/namespaces/kube-system/secrets/"
)

// opensCAKey reports whether key decrypts the uploaded CA key.
func (n *node) opensCAKey(key string) bool {
	n.c.t.Helper()
	raw, err := hex.DecodeString(key)
	n.c.must(err)
	block, err := aes.NewCipher(raw)
	n.c.must(err)
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	n.c.must(err)
	opened, err := gcm.Open(nil, nil, get[corev1.Secret](n, systemSecret+"kubeadm-certs").Data["ca.key"], nil)
	return err == nil && strings.Contains(string(opened), "PRIVATE KEY")
}

// TestJoinSecrets protects a running cluster, pins its CA, changes its secrets, and restores a backup from before that.
func TestJoinSecrets(t *testing.T) {
	c := newCluster(t, firstNode)
	cp1, cp2, worker := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current), c.add("worker1", roleWorker, current)
	worker.configure("security: {caHash: 'sha256:" + strings.Repeat("0", 64) + "'}")
	worker.MayBlock = []lab.Reason{"CAMismatch"}
	c.powerOn(cp1, worker)
	c.settle(cp1)
	pin := cp1.mustCLI("ca-hash")
	c.contains("the status under a wrong pin", worker.waitStatus(lab.Blocked, "CAMismatch").Message, "caHash", pin)
	worker.sh("test ! -e /etc/kubernetes/kubelet.conf")

	c.equal("a worker's key opens the CA key without a control-plane secret", cp1.opensCAKey(workersKey), true)
	cp1.configure(ownSecret)
	cp1.mustCLI("apply")
	c.equal("a worker's key opens the CA key", cp1.opensCAKey(workersKey), false)

	worker.configure("security: {caHash: '" + pin + "'}")
	worker.mustCLI("apply")
	cp2.configure(ownSecret)
	c.powerOn(cp2)
	c.settle(cp1, cp2, worker)

	// cp2 keeps the old file, and must not bring its token back.
	accepted := "curl -sf --cacert /etc/kubernetes/pki/ca.crt -H 'Authorization: Bearer " + bootstrapToken + "' https://" + firstNode + ":6443/apis"
	worker.sh(accepted)
	before := cp1.sh("kairos-kubeadm backup create")
	oldKey := sha256.Sum256([]byte("kairos-kubeadm certificate key\nonly-control-planes-know-this-one"))
	c.equal("the first secret opens the CA key", cp1.opensCAKey(hex.EncodeToString(oldKey[:])), true)
	c.must(cp1.Configure(cloudConfig(cp1.Name, roleInit, "a-new-token", c.endpoint), "security: {controlPlaneSecret: and-then-they-were-given-another}"))
	cp1.mustCLI("apply")
	c.contains("the status of the stale control plane", cp2.mustCLI("apply"), "revoked")
	c.wait("the old token is refused", short, worker.succeeds("! "+accepted))
	cp1.sh("! kubectl -n kube-system get secret bootstrap-token-" + bootstrapToken[:6])
	c.settle(cp1, cp2, worker)
	c.wait("cp1 has taken a backup since", short, cp1.succeeds("ls -t "+stateDir+"/backups/*.tar.gz | head -n 1 | grep -vxF "+before))

	c.lab.Logf("the backup from before the change is restored, on a machine that remembers nothing but its file")
	c.must(cp2.Wipe(c.ctx))
	cp1.sh("systemctl stop kairos-kubeadm; rm " + stateDir + "/state.json")
	cp1.mustCLI("restore " + before + " --yes --timeout 8m")
	c.settle(cp1, worker)
	worker.sh("curl -s --cacert /etc/kubernetes/pki/ca.crt -H 'Authorization: Bearer " + bootstrapToken + "' https://" + firstNode + ":6443/apis | grep Unauthorized")
	c.equal("the first secret opens the CA key", cp1.opensCAKey(hex.EncodeToString(oldKey[:])), false)
	newKey := sha256.Sum256([]byte("kairos-kubeadm certificate key\nand-then-they-were-given-another"))
	c.equal("the present secret opens the CA key", cp1.opensCAKey(hex.EncodeToString(newKey[:])), true)
	c.powerOn(cp2)
	cp2.waitStatus(lab.Waiting, "TokenRejected")
}
