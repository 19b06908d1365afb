//go:build e2e

package e2e

import (
	"testing"
	"time"

	"kairos-kubeadm/tests/lab"
)

// TestBareNetwork has two machines on a switch, with no router and no name server.
func TestBareNetwork(t *testing.T) {
	c := newCluster(t, firstNode)
	cp, worker := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current)
	cp.BareNetwork, worker.BareNetwork = true, true
	c.form(cp, worker)
	writes := cp.keepWriting(cp.api())
	client, server := cp.deploy("client", worker), cp.deploy("server", cp)
	check := func() {
		t.Helper()
		client.checkReaches(server)
		for _, n := range []*node{cp, worker} {
			c.equal("the default route of "+n.Name, n.sh("ip route show default"), "")
			c.equal("the address of "+n.Name, n.object(cp).Status.Addresses[0].Address, n.Address.String())
			c.wait(n.Name+" reaches the API's Service", time.Minute, n.succeeds("curl -sf --max-time 2 --cacert /etc/kubernetes/pki/ca.crt https://10.96.0.1/readyz"))
			c.wait("all is good on "+n.Name, short, n.succeeds("kairos-kubeadm status --strict"))
		}
	}
	check()
	c.contains("the status", cp.mustCLI("status"), "no name server")
	c.reboot(cp, worker)
	c.settle(cp, worker)
	check()

	c.lab.Logf("a name server arrives")
	for _, n := range []*node{cp, worker} {
		n.write("/etc/resolv.conf", "nameserver "+lab.BalancerHost+"\n")
	}
	for _, n := range []*node{cp, worker} {
		c.wait("the DNS pods on "+n.Name+" have it", short, n.succeeds("for pid in $(pgrep -x coredns); do grep "+lab.BalancerHost+" /proc/$pid/root/etc/resolv.conf; done"))
	}
	check()
	writes.checkNoneLost(cp)

	// The kernel is the host's, so only what it says can be changed.
	worker.MayBlock = []lab.Reason{"MemoryCgroupMissing"}
	worker.sh(`file=/sys/fs/cgroup/cgroup.controllers; [ -e $file ] || file=/proc/cgroups
		sed -E 's/^(memory\s.*)1$/\10/; s/ memory//' $file >/run/no-memory; mount --bind /run/no-memory $file`)
	c.contains("the status", worker.waitStatus(lab.Blocked, "MemoryCgroupMissing").Message, "cgroup_enable=memory")
}
