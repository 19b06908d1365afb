//go:build e2e

package e2e

import (
	"testing"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

// TestAdopt takes over a cluster of the old provider at the same version, and then upgrades it.
func TestAdopt(t *testing.T) {
	c := newCluster(t, firstNode)
	cp, worker := c.buildOldCluster()
	all := []*node{cp, worker}
	checkData := cp.plantData()
	client, server := cp.deploy("client", worker), cp.deploy("server", cp)
	identity := func() string {
		t.Helper()
		return cp.sh("sha256sum /etc/kubernetes/pki/ca.crt") + " " + string(cp.object(cp).UID) + " " + string(worker.object(cp).UID)
	}
	before := identity()
	// No archive has this name, so it is lost if containerd's old root is.
	const pulled = "lab.test/pulled-earlier:1"
	for _, n := range all {
		n.sh("ctr images tag " + image.Workload + " " + pulled)
	}

	for _, version := range []string{previous, current} {
		// The nodes are adopted with the containerd that they have, and get the Dockerfile's with the upgrade.
		runtime := map[string]string{previous: "1.6.", current: image.ContainerdVersion[1:]}[version]
		for _, n := range all {
			n.Image = lab.Image{Kubernetes: version, OldRuntime: version == previous}
		}
		c.reboot(all...)
		c.settle(all...)

		c.checkVersions(version, all...)
		c.checkEtcd(cp)
		checkData(cp)
		c.equal("the CA and the Nodes", identity(), before)
		for _, n := range all {
			n.checkMarkers(version)
			c.contains("the images of "+n.Name, n.sh("ctr images list --quiet"), pulled)
			c.equal("containerd of "+n.Name, n.sh("readlink /proc/$(pgrep -ox containerd)/exe"), "/usr/bin/containerd")
			c.contains("the runtime of "+n.Name, n.object(cp).Status.NodeInfo.ContainerRuntimeVersion, "containerd://"+runtime)
		}
		client.checkReaches(server)
	}
}
