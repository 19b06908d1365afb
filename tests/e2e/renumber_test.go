//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"kairos-kubeadm/tests/lab/subnet"
)

// TestRenumber gives machines other addresses while they are off, and a cluster another endpoint while it runs.
func TestRenumber(t *testing.T) {
	t.Run("OneThatGrows", renumberOne)
	t.Run("Three", renumberThree)
}

// renumber cuts the site's power, and boots it with these addresses. No cloud-config changes. The first node is the endpoint.
func (c *cluster) renumber(nodes []*node, addresses ...netip.Addr) {
	c.t.Helper()
	first := nodes[0]
	before, after := first.keepWriting(first.api()), first.keepWriting(first.api().At(addresses[0].String()))
	before.more()
	c.cutPower(nodes...)
	for i, n := range nodes {
		n.Address = addresses[i]
	}
	c.powerOn(nodes...)
	c.settle(nodes...)
	after.more()
	before.checkNoneLost(first)
	after.checkNoneLost(first)

	members := first.sh("etcdctl member list")
	for _, n := range nodes {
		c.wait(n.Name+" is listed at its address", time.Minute, first.succeeds(fmt.Sprintf("kubectl get node %s -o wide | grep -F ' %s '", n.Name, n.Address)))
		if n.role != roleWorker {
			c.contains("etcd's members", members, fmt.Sprintf("%s, https://%s:2380, https://%[2]s:2379", n.Name, n.Address))
			c.contains("the repair", c.repaired("MoveAddress", 1, n).Message, "to "+n.Address.String())
			c.wait("nothing is redirected on "+n.Name, time.Minute, n.succeeds("test -z \"$(nft list tables | grep kairos_kubeadm_move)\""))
		}
	}
}

// checkEndpoint waits until the cluster and each node have one. The first must be a control plane.
func (c *cluster) checkEndpoint(host string, nodes ...*node) {
	c.t.Helper()
	c.contains("kubeadm's settings", nodes[0].kubeadmConfig(), "controlPlaneEndpoint: "+host+":6443")
	c.contains("cluster-info", nodes[0].sh("kubectl -n kube-public get configmap cluster-info -o yaml"), "https://"+host+":6443")
	for _, n := range nodes {
		file := map[bool]string{true: "kubelet.conf", false: "admin.conf"}[n.role == roleWorker]
		c.wait(n.Name+" looks for the cluster at "+host, long, n.succeeds("grep -F https://"+host+":6443 /etc/kubernetes/"+file))
	}
}

func renumberOne(t *testing.T) {
	c := newCluster(t, firstNode)
	cp1, worker := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current)
	c.form(cp1, worker)
	checkData, web := cp1.plantData(), cp1.deploy("web", worker)
	web.pod()

	c.step("Moves", func() {
		c.renumber([]*node{cp1, worker}, subnet.At(subnet.Hub, 17), subnet.At(subnet.Hub, 18))
		c.checkEndpoint(cp1.Address.String(), cp1, worker)
		checkData(cp1)
		web.checkReaches(web)
	})
	c.step("Grows", func() {
		writes := cp1.keepWriting(cp1.api())
		c.endpoint = floating
		cp1.configure("vip:")
		cp1.mustCLI("apply")
		cp2, cp3 := c.add("cp2", roleControlPlane, current), c.add("cp3", roleControlPlane, current)
		cp2.configure("vip:")
		cp3.configure("vip:")
		c.powerOn(cp2, cp3)
		c.settle(cp1, cp2, cp3, worker)
		c.checkEtcd(cp1, cp2, cp3)
		// The worker's file still has the address that the site began with.
		c.checkEndpoint(floating, cp1, cp2, cp3, worker)
		writes.checkNoneLost(cp2)

		writes = cp2.keepWriting(cp2.api().At(floating))
		c.cutPower(cp1)
		writes.more()
		cp2.deploy("later", worker).pod()
		writes.checkNoneLost(cp3)
		checkData(cp3)
	})
}

func renumberThree(t *testing.T) {
	c := newCluster(t, firstNode)
	planes := c.planes("firewall:")
	all := append(slices.Clone(planes), c.add("worker1", roleWorker, current))
	c.form(all...)
	cp1, worker := all[0], all[3]
	checkData, web := cp1.plantData(), cp1.deploy("web", worker)
	web.pod()

	move := func(hosts ...byte) {
		var addresses []netip.Addr
		for _, host := range hosts {
			addresses = append(addresses, subnet.At(subnet.OtherHub, host))
		}
		c.renumber(all, addresses...)
		c.checkEndpoint(cp1.Address.String(), all...)
		c.checkEtcd(planes...)
		checkData(cp1)
		web.checkReaches(web)
	}
	c.step("AnotherSubnet", func() { move(15, 16, 17, 18) })
	c.step("Shuffled", func() { move(16, 17, 15, 18) })
}
