//go:build e2e

package e2e

import (
	"testing"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

const (
	userManifestPath = "/etc/kubernetes/manifests/mine.yaml"
	userManifest     = `apiVersion: v1
kind: Pod
metadata: {name: mine, namespace: kube-system}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  containers: [{name: mine, image: "` + image.Workload + `", args: [sleep, "86400"]}]`
)

// TestInterrupted cuts the power during the import of images, init and a join, and gives a worker wrong settings.
func TestInterrupted(t *testing.T) {
	c := newCluster(t, firstNode)
	cp1, cp2, worker := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current), c.add("worker1", roleWorker, current)

	c.powerOn(cp1)
	cp1.cutPowerWhen("containerd has recorded a layer", "ctr -n k8s.io snapshots ls | grep Committed")
	c.powerOn(cp1)
	cp1.write(userManifestPath, userManifest)
	// The moment between etcd's log and its first entry is too short to hit, so the log is cut back to its 80 bytes of heading.
	const log = "/var/lib/etcd/member/wal/0000000000000000-0000000000000000.wal"
	cp1.cutPowerWhen("etcd has made its log", "test -f "+log+" && pkill -STOP -x etcd && truncate -s 80 "+log+" && sync")
	c.powerOn(cp1)
	cp1.cutPowerWhen("init has started a new etcd", "test $(stat -c %s "+log+") -gt 80 && pgrep -x kubeadm && "+
		"journalctl -b -u kairos-kubeadm | grep SetAsideUnfinished")
	c.powerOn(cp1)
	c.settle(cp1)
	checkData := cp1.plantData()

	// kubeadm writes etcd's manifest right after it has added the member.
	c.powerOn(cp2)
	cp2.write(userManifestPath, userManifest)
	cp2.cutPowerWhen("the join has added its etcd member", "test -f /etc/kubernetes/manifests/etcd.yaml && pgrep -x kubeadm")
	c.contains("etcd's members at the power cut", cp1.sh("etcdctl member list"), cp2.Address.String())
	c.powerOn(cp2)
	c.settle(cp1, cp2)

	c.checkEtcd(cp1, cp2)
	for _, n := range []*node{cp1, cp2} {
		checkData(n)
		c.equal("the user's manifest on "+n.Name, n.sh("cat "+userManifestPath), userManifest)
	}

	const wrongEndpoint = firstNode + ":6444"
	c.must(worker.Configure(cloudConfig(worker.Name, roleWorker, clusterToken, wrongEndpoint)))
	c.powerOn(worker)
	worker.checkBootFinishes()
	c.contains("the status", worker.waitStatus(lab.Waiting, "EndpointUnreachable").String(), wrongEndpoint)

	c.must(worker.Configure(cloudConfig(worker.Name, roleWorker, "the-token-of-another-cluster", firstNode)))
	c.reboot(worker)
	worker.checkBootFinishes()
	c.contains("the status", worker.waitStatus(lab.Waiting, "TokenRejected").String(), "token")

	worker.configure()
	worker.mustCLI("apply")
	c.settle(cp1, cp2, worker)
	cp1.deploy("client", worker).checkReaches(cp1.deploy("server", cp2))
}
