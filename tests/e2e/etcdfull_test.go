//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/tests/lab"
)

const filler = "head -c 700000 /dev/urandom | base64 -w0 >/run/filler; i=0\n"

// fillEtcd writes until the alarm is raised. key is a word of the shell, in which $i counts.
func (n *node) fillEtcd(key string) {
	n.c.t.Helper()
	n.sh(filler + `until etcdctl put /filler/` + key + ` </run/filler 2>&1 | grep -q 'space exceeded'; do i=$((i+1)); done`)
}

// saysFull adds data until one of the nodes says that the present data fills the quota, and returns it with its message.
func (c *cluster) saysFull(nodes ...*node) (leader *node, message string) {
	c.t.Helper()
	c.wait("the leader says that the present data fills the quota", short, func() error {
		// Again and again, since freeing may make room for a little more.
		nodes[0].fillEtcd("$$-$i")
		for _, leader = range nodes {
			if status, err := leader.hasStatus(lab.Blocked, "EtcdFull"); err == nil && strings.Contains(status.Message, "present data") {
				message = status.Message
				return nil
			}
		}
		return errors.New("none does")
	})
	c.contains("the status", message, "quota of 64 MiB", "quota-backend-bytes")
	return leader, message
}

// TestEtcdFull has etcd swell, fill with old versions, and fill with present data.
func TestEtcdFull(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	planes := c.planes(smallQuota)
	cp1 := planes[0]
	c.form(planes...)
	writes := cp1.keepWriting(cp1.api().Balanced())

	c.step("BeforeTheQuota", func() {
		cp1.sh(filler + `while [ $i -lt 38 ]; do etcdctl put /filler/one </run/filler; i=$((i+1)); done
			etcdctl compact --physical "$(etcdctl get /filler/one -w fields | sed -n 's/^"Revision" : //p')"`)
		for _, n := range planes {
			c.repaired("DefragmentEtcd", 1, n)
			c.wait("the database of "+n.Name+" is small", time.Minute, n.succeeds("test $(stat -c %s /var/lib/etcd/member/snap/db) -lt 16000000"))
			c.contains("the metrics", n.sh("cat "+textfile), `kairos_kubeadm_repairs_total{reason="DefragmentEtcd"} 1`)
		}
	})
	c.step("OldVersions", func() {
		cp1.fillEtcd("one")
		c.equal("what was lost", c.repaired("FreeEtcd", 1, planes...).Lost, "")
		writes.more()
		c.settle(planes...)
	})
	c.step("PresentData", func() {
		for _, n := range planes {
			n.MayBlock = []lab.Reason{"EtcdFull"}
		}
		_, message := c.saysFull(planes...)
		for _, n := range planes {
			n.configure(strings.Replace(smallQuota, "67108864", "268435456", 1))
			c.contains("the remedy", message, "`kairos-kubeadm apply`")
			_, _ = n.cli("apply --timeout 1s") // It is through only when all have it.
		}
		writes.more()
		c.settle(planes...)
		c.contains("the cluster's settings", cp1.kubeadmConfig(), "268435456")
		c.equal("the alarms", cp1.sh("etcdctl alarm list"), "")
	})
	c.checkEtcd(planes...)
	writes.checkNoneLost(cp1)
}
