//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/command"
)

// onEtcdDisk runs a script in etcd's directory of a node that is off.
func (n *node) onEtcdDisk(script string) {
	n.c.t.Helper()
	n.c.must(n.WithDisk(n.c.ctx, "/var/lib/etcd", func(dir string) error {
		cmd := exec.CommandContext(n.c.ctx, "sh", "-ec", script)
		cmd.Dir = dir
		_, err := command.Output(cmd)
		return err
	}))
}

// TestDataLoss takes parts of etcd's data from the machine that founded the cluster, whose etcd would found another.
func TestDataLoss(t *testing.T) {
	c := newCluster(t, floating)
	cp := c.add("cp1", roleInit, current)
	cp.configure("vip:")
	c.powerOn(cp)
	c.settle(cp)
	checkData := cp.plantData()
	c.must(cp.Shutdown(c.ctx))
	cp.onEtcdDisk("cp -a member whole")

	const putBack = "rm -rf member; cp -a whole member; "
	checkHeld := func(mention string) {
		t.Helper()
		c.contains("the status", cp.waitStatus(lab.Blocked, "EtcdDataLost").Message, mention)
		cp.sh("if pgrep -x 'kubelet|etcd|kube-apiserver'; then exit 1; fi")
		c.equal("the node holds the floating address", cp.holds(floating), false)
	}
	for _, loss := range []struct{ script, missing string }{
		{"rm -r member/*", "member/wal"},
		{"rm -r member/wal", "member/wal"},
		{"rm member/wal/*.wal", "member/wal/*.wal"},
		{"truncate -s 0 member/wal/*.wal", "0000000000000000.wal"},
		{"rm member/snap/db", "member/snap/db"},
	} {
		cp.onEtcdDisk(putBack + loss.script)
		c.powerOn(cp)
		checkHeld(loss.missing)
		c.must(cp.PowerCut(c.ctx))
	}

	c.lab.Logf("the data is back, and then goes from under a running kubelet while the service is away")
	cp.onEtcdDisk(putBack)
	c.powerOn(cp)
	c.settle(cp)
	checkData(cp)
	cp.sh("systemctl stop kairos-kubeadm; rm -r /var/lib/etcd/member; pkill -KILL -x 'etcd|kube-apiserver'")
	c.wait("an empty cluster is ready, and is refused the floating address", short, cp.succeeds(fmt.Sprintf(
		`kairos-kubeadm check-apiserver 2>&1 | grep 'this node belongs to'; test -z "$(ip -o address show to %s)"`, floating)))
	cp.sh("systemctl start kairos-kubeadm")
	checkHeld("another cluster")
	c.reboot(cp)
	checkHeld("another cluster")

	c.must(cp.Shutdown(c.ctx))
	cp.onEtcdDisk(putBack)
	c.powerOn(cp)
	c.settle(cp)
	checkData(cp)
	c.holder(floating, cp)
}
