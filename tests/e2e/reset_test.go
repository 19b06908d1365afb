//go:build e2e

package e2e

import (
	"testing"

	"kairos-kubeadm/tests/lab"
)

// giveTurn is a shell function that hands the control planes' Lease to its argument.
const giveTurn = `
give_turn() { kubectl -n kube-system patch lease kairos-kubeadm --type merge -p "{\"spec\":{\"holderIdentity\":\"$1\"}}"; }
`

// resetUntilItWaits starts a reset, and returns once that waits for its turn. Nobody reads its output from then on. $reset is its process ID.
const resetUntilItWaits = giveTurn + `
give_turn elsewhere
terminal=$(mktemp -d)/terminal
mkfifo "$terminal"
kairos-kubeadm reset --yes >"$terminal" 2>&1 &
reset=$!
grep -q "it is elsewhere's turn" "$terminal"
`

// TestReset takes out the node that ran init. Its role is stale when it returns: it has to join, not start a second cluster.
func TestReset(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	cp1, cp2 := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current)
	c.powerOn(cp1, cp2)
	c.settle(cp1, cp2)
	checkData := cp1.plantData()
	cp1.write(userManifestPath, userManifest)

	if out, err := cp1.cli("reset"); err == nil {
		t.Fatalf("reset went ahead without being confirmed:\n%s", out)
	}
	c.checkEtcd(cp1, cp2)

	// Ctrl-C calls off a reset that has changed nothing yet.
	cp1.sh(resetUntilItWaits + `kill -INT $reset; ! wait $reset`)
	c.settle(cp1, cp2)
	c.checkEtcd(cp1, cp2)

	// One that loses its terminal carries on, and has its exit code.
	cp1.MayBlock = []lab.Reason{"WasReset"}
	cp1.sh(resetUntilItWaits + `kill -HUP $reset; give_turn ""; wait $reset`)
	cp1.waitStatus(lab.Blocked, "WasReset")
	c.checkEtcd(cp2)
	c.settle(cp2)
	checkData(cp2)
	cp1.sh("test ! -e /etc/kubernetes/kubelet.conf; test ! -e /etc/kubernetes/pki/ca.key; test ! -e /var/lib/etcd/member; ! pgrep -x etcd")
	c.equal("the user's manifest", cp1.sh("cat "+userManifestPath), userManifest)

	out, err := cp2.cli("reset --yes")
	if err == nil {
		t.Fatalf("the last control plane was reset without --force:\n%s", out)
	}
	c.contains("the refusal", out, "--force")
	c.settle(cp2)
	_, err = cp1.hasStatus(lab.Blocked, "WasReset")
	c.must(err)

	cp1.mustCLI("apply")
	cp1.MayBlock = nil
	c.settle(cp1, cp2)
	c.checkEtcd(cp1, cp2)
	checkData(cp1)

	// An etcd whose data has gone does not start empty.
	cp1.MayBlock = []lab.Reason{"EtcdDataLost", "WasReset"}
	cp1.sh("systemctl stop kairos-kubeadm kubelet; pkill -KILL -x etcd; mv /var/lib/etcd/member /var/lib/etcd/lost")
	c.reboot(cp1)
	cp1.waitStatus(lab.Blocked, "EtcdDataLost")
	cp1.sh("test ! -e /var/lib/etcd/member; ! pgrep -x kubelet")

	// The cluster has no quorum now. The command refuses what it cannot check, and the event goes ahead.
	out, err = cp1.cli("reset --yes")
	c.equal("a control plane was reset unchecked without --force", err == nil, false)
	c.contains("the refusal", out, "--force")
	c.equal("the answer to cluster.reset", cp1.sh("echo '{}' | /system/providers/agent-provider-kubeadm cluster.reset 2>/dev/null"), "{}")
	cp1.waitStatus(lab.Blocked, "WasReset")
	cp1.sh("test ! -e /etc/kubernetes/pki/ca.key")

	// It remembers cp2, and founds no cluster beside it.
	_, _ = cp1.cli("apply --timeout 1s")
	c.wait("cp1 waits for its former cluster", short, cp1.succeeds("kairos-kubeadm status | grep -E 'peer "+cp2.Address.String()+"|Something answers'"))
}
