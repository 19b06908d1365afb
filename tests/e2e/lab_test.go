//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/lab"
)

// TestLab checks the lab itself, with bare kubeadm. If it fails, the fault is not the product's.
func TestLab(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	cp, worker := c.buildOldCluster()
	c.checkEtcd(cp)
	c.checkVersions(previous, cp, worker)
	// The product makes these ahead of the controller manager, so they must be ones that bare kubeadm has too.
	cp.sh("kubectl -n kube-system get serviceaccounts " + strings.Join(kube.ControllerAccounts, " "))
	checkData := cp.plantData()
	client, server := cp.deploy("client", worker), cp.deploy("server", cp)
	client.checkReaches(server)

	if _, err := cp.try("touch /usr/bin/new"); err == nil {
		t.Fatal("the image is writable")
	}
	cp.sh("touch /etc/lost /var/lost /opt/kept /var/lib/kairos/kept")
	c.reboot(cp)
	worker.cutPowerWhen("the worker has written two files", "echo data >/opt/synced && sync /opt/synced /opt && echo data >/opt/unsynced")
	c.powerOn(worker)
	worker.sh("test -s /opt/synced; test ! -s /opt/unsynced")
	c.waitReady(cp, worker)
	cp.sh("test ! -e /etc/lost; test ! -e /var/lost; ls /opt/kept /var/lib/kairos/kept")
	c.equal("boots in the journal", cp.sh("journalctl --quiet --list-boots | wc -l"), "2")
	c.equal("starts of the kubelet in this boot", cp.starts("kubelet.service"), 1)
	checkData(cp)
	client.checkReaches(server)

	ping := worker.succeeds("busybox ping -c1 -W1 " + cp.Address.String())
	c.must(worker.Partition(c.ctx))
	if ping() == nil {
		t.Fatal("traffic crosses a partition")
	}
	c.must(worker.Heal(c.ctx))
	c.wait("traffic flows again", short, ping)

	// With cgroup v1, a frozen process must not keep its node from losing power.
	worker.sh("cd /sys/fs/cgroup; if [ -d freezer ]; then cd freezer; mkdir held; pgrep -x kubelet >held/cgroup.procs; echo FROZEN >held/freezer.state; fi")
	c.must(worker.Wipe(c.ctx))
	c.powerOn(worker)
	worker.sh("test ! -e /etc/kubernetes/kubelet.conf; ls " + lab.CloudConfigPath)
}
