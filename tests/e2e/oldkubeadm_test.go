//go:build e2e

package e2e

import "testing"

// TestOldKubeadm builds a cluster with a kubeadm that knows only v1beta3.
func TestOldKubeadm(t *testing.T) {
	const version = "1.30.3"
	c := newCluster(t, firstNode)
	cp, worker := c.add("cp1", roleInit, version), c.add("worker1", roleWorker, version)
	c.powerOn(cp, worker)
	c.settle(cp, worker)

	c.checkVersions(version, cp, worker)
	c.contains("kubeadm-config", cp.kubeadmConfig(), "kubeadm.k8s.io/v1beta3")
	cp.deploy("client", worker).checkReaches(cp.deploy("server", cp))

	cp.configure("clusterConfiguration: {apiServer: {extraArgs: {event-ttl: 2h}}}")
	cp.mustCLI("apply")
	cp.sh("pgrep -ax kube-apiserver | grep -e --event-ttl=2h")
}
