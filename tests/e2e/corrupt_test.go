//go:build e2e

package e2e

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"kairos-kubeadm/tests/lab"
)

// TestCorrupt damages one file after another during power cuts, with nobody there.
func TestCorrupt(t *testing.T) {
	t.Run("OneOfThree", corruptMember)
	t.Run("Alone", corruptAlone)
}

// corruptMember takes the founder, whose etcd would found another cluster if it started empty.
func corruptMember(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	planes := c.planes()
	cp1, cp2 := planes[0], planes[1]
	c.form(planes...)
	checkData, writes := cp1.plantData(), cp1.keepWriting(cp1.api().Balanced())
	writes.more()

	c.cutPower(cp1)
	cp1.spoil("/var/lib/etcd", "member/snap/db", pastItsHead)
	c.powerOn(cp1)
	made := c.repaired("RejoinEtcd", 1, cp2, cp1)
	c.equal("what was lost", made.Lost, "")
	c.settle(planes...)
	c.checkEtcd(planes...)
	cp1.sh("ls /var/lib/etcd/set-aside-*/snap/db")
	c.equal("the old member's death is blamed on the new", strings.Contains(cp1.journal("kairos-kubeadm"), "the new member keeps exiting"), false)
	checkData(cp1)

	c.lab.Logf("the new member carries a quorum")
	c.cutPower(cp2)
	writes.more()
	writes.checkNoneLost(cp1)
}

func corruptAlone(t *testing.T) {
	c := newCluster(t, firstNode)
	n := c.add("cp1", roleInit, current)
	n.configure(autoRestore)
	c.form(n)
	checkData, web := n.plantData(), n.deploy("web", n)
	web.pod()

	// survives returns the repair. Writes may be lost from the count that mayLoseFrom returns, up to the power cut.
	survives := func(reason string, count int, mayLoseFrom func(*writes) int, damage func()) (made repair) {
		writes := n.keepWriting(n.api())
		writes.more()
		from := math.MaxInt
		if mayLoseFrom != nil {
			from = mayLoseFrom(writes)
		}
		writes.more()
		c.cutPower(n)
		cut := writes.count()
		damage()
		c.powerOn(n)
		made = c.repaired(reason, count, n)
		c.equal("it says that something was lost: "+made.Lost, made.Lost != "", mayLoseFrom != nil)
		c.settle(n)
		writes.more()
		writes.checkLostOnly(n, from, cut)
		checkData(n)
		web.checkReaches(web)
		return made
	}

	c.step("Log", func() {
		made := survives("RebuildEtcd", 1, (*writes).count, func() { n.spoil("/var/lib/etcd", "member/wal/*.wal", garbled(200_000, 4096)) })
		c.contains("the repair", made.Message, "own database")
	})
	c.step("Database", func() {
		var good string
		made := survives("RebuildEtcd", 2, func(w *writes) int {
			before := w.count()
			good = filepath.Base(n.sh("kairos-kubeadm backup create"))
			n.sh(`newer=$(kairos-kubeadm backup create); truncate -s -1000 "$newer"; sync`)
			return before
		}, func() { n.spoil("/var/lib/etcd", "member/snap/db", pastItsHead) })
		c.contains("the repair", made.Message, good)
		c.contains("the loss", made.Lost, "every write since")
	})
	c.step("Containerd", func() {
		survives("ClearRuntime", 1, nil, func() { n.spoil("/var/lib/containerd", "io.containerd.metadata.v1.bolt/meta.db", pastItsHead) })
	})
	c.step("Checkpoint", func() {
		survives("MendKubelet", 1, nil, func() { n.spoil("/var/lib/kubelet", "cpu_manager_state", halved) })
	})
	c.step("State", func() {
		survives("SetAsideState", 1, nil, func() { n.spoil("/var/lib/kairos", "kubeadm/state.json", halved) })
	})
	c.step("ManifestsAndKeys", func() {
		const sums = "cd /etc/kubernetes; sha256sum manifests/* *.conf pki/*.* | grep -v ' kubelet.conf'"
		before := n.sh(sums)
		survives("UseSpares", 1, nil, func() {
			n.spoil("/etc/kubernetes", "manifests/etcd.yaml", emptied)
			n.spoil("/etc/kubernetes", "manifests/kube-apiserver.yaml", halved)
			n.spoil("/etc/kubernetes", "scheduler.conf", halved)
			n.spoil("/etc/kubernetes", "pki/ca.key", emptied)
			n.spoil("/etc/kubernetes", "pki/apiserver.crt", halved)
			n.spoil("/var/lib/kubelet", "pki/kubelet-client-2*.pem", emptied)
		})
		c.contains("the repair", c.repaired("MendKubelet", 2, n).Message, kubeletCert)
		c.equal("the files", n.sh(sums), before)
	})
	c.step("ManagerPolicy", func() {
		n.configure(autoRestore, "kubeletConfiguration: {cpuManagerPolicy: static, reservedSystemCPUs: '0'}")
		n.mustCLI("apply")
		c.contains("the checkpoint", n.sh("cat /var/lib/kubelet/cpu_manager_state"), `"policyName":"static"`)
	})
}
