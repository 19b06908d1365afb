//go:build e2e

package e2e

import (
	"testing"

	"kairos-kubeadm/tests/lab"
)

// TestBootstrap powers on three control planes and a worker at the same moment.
func TestBootstrap(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	cp1, cp2, cp3 := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current), c.add("cp3", roleControlPlane, current)
	worker := c.add("worker1", roleWorker, current)
	all := []*node{cp1, cp2, cp3, worker}

	c.powerOn(all...)
	for _, n := range all {
		n.checkBootFinishes()
	}
	c.settle(all...)

	c.checkEtcd(cp1, cp2, cp3)
	c.checkVersions(current, all...)
	for _, n := range all {
		n.checkMarkers(current)
		n.mustCLI("status --wait --timeout 1m")
	}
	c.equal("the worker's complaints about its static pods", worker.sh("journalctl -u kubelet | grep -c 'Unable to read config path' || true"), "0")
	cp1.dnsNodes()
	cp1.deploy("client", worker).checkReaches(cp1.deploy("server", cp2))
}
