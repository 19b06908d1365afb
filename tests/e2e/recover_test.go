//go:build e2e

package e2e

import (
	"testing"
	"time"

	"kairos-kubeadm/tests/lab"
)

// TestRecover loses two control planes of three, and gets them back with their old disks after the third has gone on alone.
func TestRecover(t *testing.T) {
	c := newCluster(t, floating)
	planes := c.planes("vip:")
	cp1, cp2, cp3, worker := planes[0], planes[1], planes[2], c.add("worker1", roleWorker, current)
	c.form(cp1, cp2, cp3, worker)
	// Through the survivor, which so holds all that is acknowledged.
	checkData, writes := cp3.plantData(), cp3.keepWriting(cp3.api())
	writes.more()

	out, err := cp3.cli("recover --yes")
	c.equal("recover beside a quorum fails", err != nil, true)
	c.contains("recover", out, "has a quorum")

	c.cutPower(cp1, cp2)
	lost := cp3.says(lab.Waiting, condition{Name: "etcd", Health: "failing", Reason: "QuorumLost"}, "cp1, cp2")
	c.contains("recover", cp3.follow(lost.Remedy, "", "kairos-kubeadm recover"), "The cluster serves again")
	c.contains("the loss", c.repaired("Recover", 1, cp3).Lost, "only the other control planes")
	cp3.sh("ls /var/lib/etcd/set-aside-*/snap/db")
	c.settle(cp3, worker)
	c.checkEtcd(cp3)
	writes.more()

	// The two would make a quorum of the old cluster, and this client would be told that it has stored what is then lost.
	stale := cp3.keepWriting(cp3.api().At(cp1.Address.String()))
	c.powerOn(cp1, cp2)
	for _, n := range []*node{cp1, cp2} {
		c.contains("the repair", c.repaired("RejoinEtcd", 1, n).Message, "recovered")
		n.sh("ls /var/lib/etcd/set-aside-*/snap/db")
	}
	c.settle(cp1, cp2, cp3, worker)
	c.checkEtcd(planes...)
	c.equal("the control planes", cp1.sh("kubectl get nodes -l node-role.kubernetes.io/control-plane -o jsonpath='{.items[*].spec.taints[0].effect}'"), "NoSchedule NoSchedule NoSchedule")
	checkData(cp1)
	stale.more()
	stale.checkNoneLost(cp3)
	writes.checkNoneLost(cp2)
	cp1.deploy("web", worker).pod()
}

// TestRetire leaves a control plane and a worker dead for longer than retireAfter, and then switches them on.
func TestRetire(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	planes := c.planes("retireAfter: 10m")
	cp1, cp2, cp3, worker := planes[0], planes[1], planes[2], c.add("worker1", roleWorker, current)
	c.form(cp1, cp2, cp3, worker)
	writes := cp1.keepWriting(cp1.api())

	c.cutPower(cp3)
	c.must(worker.Partition(c.ctx))
	cut := time.Now()
	c.wait("both are retired", 2*long, cp1.succeeds(`test "$(kubectl get nodes -o jsonpath='{.items[*].metadata.name}')" = 'cp1 cp2'`))
	c.equal("they were given their time", time.Since(cut) > 10*time.Minute, true)
	c.repaired("RetireNode", 1, cp1, cp2)
	c.checkEtcd(cp1, cp2)

	c.powerOn(cp3)
	c.must(worker.Heal(c.ctx))
	c.equal("what was lost", c.repaired("RejoinEtcd", 1, cp1, cp3).Lost, "")
	c.wait("the worker is back", 2*long, cp1.succeeds("kubectl get node worker1"))
	c.settle(cp1, cp2, cp3, worker)
	c.checkEtcd(planes...)
	writes.checkNoneLost(cp3)
}

// TestNoSecondCluster wipes the init machine, and boots it while the others are off.
func TestNoSecondCluster(t *testing.T) {
	const byQuorum = "vip:\nbootstrap: quorum\npeers: [192.0.2.11, 192.0.2.12, 192.0.2.13]"
	c := newCluster(t, floating)
	planes := c.planes(byQuorum)
	cp1, cp2, cp3 := planes[0], planes[1], planes[2]
	checkBlank := func() { cp1.sh("test ! -e /var/lib/etcd/member; test ! -e /etc/kubernetes/pki/ca.key") }

	c.lab.Logf("etcd's data would lie on a path that a reboot clears")
	cp1.configure(byQuorum, "clusterConfiguration: {etcd: {local: {dataDir: /var/etcd-data}}}")
	cp1.MayBlock = []lab.Reason{"PathNotPersistent"}
	c.powerOn(planes...)
	c.contains("the status", cp1.waitStatus(lab.Blocked, "PathNotPersistent").Message, "/var/etcd-data")
	checkBlank()
	cp1.configure(byQuorum)
	cp1.mustCLI("apply")
	c.settle(planes...)
	checkData, writes := cp1.plantData(), cp1.keepWriting(cp1.api().At(floating))
	writes.more()

	c.cutPower(cp2, cp3)
	c.must(cp1.Wipe(c.ctx))
	c.powerOn(cp1)
	c.contains("the status", cp1.waitStatus(lab.Waiting, "PeersSilent").Message, "192.0.2.12, 192.0.2.13", "Switch those on")
	// Four times the silence after which `bootstrap: auto` founds.
	silence := time.Now().Add(time.Minute)
	c.wait("it has heard nothing for a minute", short, func() error { return after(silence) })
	_, err := cp1.hasStatus(lab.Waiting, "PeersSilent")
	c.must(err)
	checkBlank()

	c.powerOn(cp2, cp3)
	c.settle(planes...)
	c.checkEtcd(planes...)
	checkData(cp1)
	writes.more()
	writes.checkNoneLost(cp1)
}
