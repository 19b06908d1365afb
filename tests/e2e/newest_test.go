//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"kairos-kubeadm/tests/lab"
)

const (
	allowCgroupV1 = "kubeletConfiguration: {failCgroupV1: false}"
	// droppedFlag is known to etcd 3.6 and not to 3.7.
	droppedFlag = "clusterConfiguration: {etcd: {local: {extraArgs: {experimental-warning-apply-duration: 200ms}}}}"
	patched     = "initConfiguration: {patches: {directory: /usr/share/patches}}"
)

// TestNewest takes two nodes through the three newest minors, while a client writes.
func TestNewest(t *testing.T) {
	const first, second, third = "1.35.4", "1.36.3", "1.37.2"
	c := newCluster(t, lab.BalancerHost)
	cp, worker := c.add("cp1", roleInit, first), c.add("worker1", roleWorker, first)
	for _, version := range []string{third, second, first} {
		cp.Image.Kubernetes = version
		c.must(c.lab.BuildImages(c.ctx, cp.Node))
	}
	c.powerOn(cp)
	if cp.succeeds("test -e /sys/fs/cgroup/cgroup.controllers")() != nil {
		c.contains("the status", cp.waitStatus(lab.Blocked, "CgroupV1").Message, "failCgroupV1: false")
		out, _ := cp.cli("doctor")
		c.contains("doctor", out, "failCgroupV1: false")
		cp.sh("test ! -e /etc/kubernetes/pki")
	}
	cp.configure(allowCgroupV1, droppedFlag)
	c.powerOn(worker)
	cp.mustCLI("apply")
	cp.MayBlock = nil
	c.settle(cp, worker)
	c.checkVersions(first, cp, worker)
	checkData := cp.plantData()
	client, server := cp.deploy("client", worker), cp.deploy("server", cp)
	client.checkReaches(server)
	writes := cp.keepWriting(cp.api().Balanced())

	c.swapImage(second, cp, worker)
	c.settle(cp, worker)
	c.checkVersions(second, cp, worker)
	client.checkReaches(server)

	manifests := cp.manifests()
	cp.Image = lab.Image{Kubernetes: third, Files: fstest.MapFS{
		"usr/share/patches/kubeproxydaemonset+merge.yaml": {Data: []byte("metadata: {labels: {patched: 'yes'}}")},
	}}
	worker.Image = lab.Image{Kubernetes: third}
	cp.MayBlock = []lab.Reason{"UpgradeRefused"}
	c.reboot(cp, worker)
	held := cp.waitStatus(lab.Blocked, "UpgradeRefused")
	c.contains("the status", held.Message, "etcd", "experimental-warning-apply-duration")
	c.contains("the notes", fmt.Sprint(held.Notes), "3.6.11")
	c.equal("manifests of the held upgrade", cp.manifests(), manifests)

	cp.configure(allowCgroupV1, patched)
	_, _ = cp.cli("apply --timeout 1s")
	c.settle(cp, worker)
	c.checkVersions(third, cp, worker)
	c.contains("etcd", cp.sh("etcdctl endpoint status"), "3.7.")
	c.equal("the cluster's settings have the dropped flag", strings.Contains(cp.kubeadmConfig(), "experimental"), false)
	c.equal("kube-proxy's patch", cp.sh("kubectl -n kube-system get daemonset kube-proxy -o jsonpath={.metadata.labels.patched}"), "yes")
	client.checkReaches(server)
	checkData(cp)
	writes.checkNoneLost(cp)
}

// TestOlderBackup restores a backup from before kubeadm bound the API server's rights at the kubelets, as one of 1.36.0 is.
// The cluster is founded on a later patch release, because an upgrade keeps the group that made the binding needless.
func TestOlderBackup(t *testing.T) {
	c := newCluster(t, firstNode)
	cp := c.add("cp1", roleInit, "1.36.3")
	cp.configure(allowCgroupV1)
	c.powerOn(cp)
	c.settle(cp)
	const logs = "kubectl -n kube-system logs --tail 1 etcd-cp1"

	// A kubelet that is not restarted remembers a permission for five minutes.
	cp.sh("systemctl stop kairos-kubeadm; kubectl delete clusterrolebinding kubeadm:apiserver-kubelet-client; systemctl restart kubelet")
	c.wait("logs are forbidden without the binding", short, cp.succeeds(logs+" 2>&1 | grep -i forbidden"))
	cp.mustCLI("restore " + cp.sh("kairos-kubeadm backup create") + " --yes --timeout 8m")
	c.settle(cp)
	c.wait("logs can be read", short, cp.succeeds(logs))
}
