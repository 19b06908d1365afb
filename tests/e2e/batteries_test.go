//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
	"kairos-kubeadm/tests/lab/shell"
)

const (
	batteries = `network: {cni: flannel}
storage: {local: {}}
loadBalancer: {addresses: [192.0.2.200-192.0.2.210]}
vip: {}
firewall: {sources: [192.0.2.0/24]}`
	volumes = "/usr/local/kairos-kubeadm/volumes"

	// ledger keeps a volume on worker1.
	ledger = `# YAML
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ledger}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: ledger}, spec: {selector: {matchLabels: {app: ledger}}, template: {metadata: {labels: {app: ledger}},
  spec: {nodeSelector: {kubernetes.io/hostname: worker1}, terminationGracePeriodSeconds: 1, securityContext: {runAsUser: 1000},
    volumes: [{name: data, persistentVolumeClaim: {claimName: ledger}}, {name: scratch, hostPath: {path: /var/lib/scratch, type: DirectoryOrCreate}}],
    containers: [{name: ledger, image: "` + image.Workload + `", args: [sleep, "99999"],
      volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /scratch}]}]}}}}`
	onlyFromFirst = `# YAML
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: guard}, spec: {podSelector: {matchLabels: {app: third}},
  ingress: [{from: [{podSelector: {matchLabels: {app: first}}}]}]}}`
	noPolicies = "NetworkPolicy is not enforced on this node"
)

func (n *node) apply(manifest string) {
	n.c.t.Helper()
	_, err := n.RunWithInput(n.c.ctx, manifest, "kubectl", "apply", "-f", "-")
	n.c.must(err)
}

// expose gives a workload a LoadBalancer address.
func (w workload) expose() (address string) {
	c := w.admin.c
	c.t.Helper()
	w.admin.sh("kubectl expose deploy/" + w.name + " --name front --type LoadBalancer --port 80")
	c.wait("the Service has an address", short, func() error {
		for _, ingress := range get[corev1.Service](w.admin, "/api/v1/namespaces/default/services/front").Status.LoadBalancer.Ingress {
			address = ingress.IP
			return nil
		}
		return errors.New("it has none")
	})
	return address
}

func (c *cluster) waitPage(address, want string) {
	c.t.Helper()
	c.wait(fmt.Sprintf("%s answers %q to a machine outside the cluster", address, want), short, func() error {
		page, err := c.lab.Page(c.ctx, address)
		if err == nil && page != want {
			err = fmt.Errorf("it answers %q", page)
		}
		return err
	})
}

// TestBatteries has a cluster run applications on what is built in. The third node is a
// virtual machine, since NetworkPolicy needs a kernel module that a host may lack.
func TestBatteries(t *testing.T) {
	c := newCluster(t, "192.0.2.100")
	c.lab.Patience = 3
	boots := lab.Image{Kubernetes: current, NoCNI: true, Builtin: true}
	cp1, worker1 := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current)
	cp1.Image, worker1.Image = boots, boots
	machine, err := c.lab.AddVM(c.ctx, "worker2", boots)
	c.must(err)
	worker2 := &node{Node: machine, c: c, role: roleWorker}
	nodes := []*node{cp1, worker1, worker2}
	for _, n := range nodes {
		// No file names a pod range.
		file, _, _ := strings.Cut(cloudConfig(n.Name, n.role, clusterToken, c.endpoint), "  config:")
		c.must(n.Configure(file, batteries, fmt.Sprintf("firewall: {rules: [{port: %d}]}", shell.Port)))
	}
	c.powerOn(nodes...)
	c.settle(nodes...)
	for _, n := range nodes {
		c.contains("the firewall of "+n.Name, n.sh("nft list table inet kairos_kubeadm"), "policy drop")
		c.equal("Flannel's address for "+n.Name, n.object(cp1).Annotations["flannel.alpha.coreos.com/public-ip"], n.Address.String())
	}
	c.contains("the control plane's addresses", cp1.sh("ip -o address"), c.endpoint)

	first, second, third := cp1.deploy("first", cp1), cp1.deploy("second", worker1), cp1.deploy("third", worker2)
	cp1.apply(ledger)
	for _, pair := range [][2]workload{{first, second}, {second, first}, {first, third}, {second, third}, {third, second}} {
		pair[0].checkReaches(pair[1])
	}

	cp1.apply(onlyFromFirst)
	guarded := cp1.sh("kubectl get service third -o jsonpath={.spec.clusterIP}")
	c.wait("the NetworkPolicy keeps second from third", short, cp1.succeeds(
		"kubectl exec deploy/second -- busybox sh -c 'busybox timeout 10 busybox wget -qO- http://"+guarded+" || echo blocked' | grep -x blocked"))
	first.checkReaches(third)
	second.checkReaches(first)
	_, cannotQueue := worker1.try("nft add table inet lab; nft add chain inet lab lab; nft add rule inet lab lab queue num 0")
	c.equal("worker1 says that it enforces no policy", strings.Contains(worker1.sh("kairos-kubeadm status"), noPolicies), cannotQueue != nil)
	c.equal("worker2 says that it enforces no policy", strings.Contains(worker2.sh("kairos-kubeadm status"), noPolicies), false)
	cp1.sh("kubectl delete networkpolicy guard")
	second.checkReaches(third)

	c.wait("a pod writes to its volume", short, cp1.succeeds("kubectl exec deploy/ledger -- busybox sh -ec 'echo 42 sold >/data/sales; busybox sync /data/sales /data'"))
	doctor, _ := worker1.cli("doctor")
	c.contains("doctor", doctor, "/var/lib/scratch")
	c.equal("doctor warns of the built-in volumes", strings.Contains(doctor, volumes), false)
	c.equal("the mode of the volumes' directory", worker1.sh("stat -c %a "+volumes), "700")
	c.must(worker1.PowerCut(c.ctx))
	c.powerOn(worker1)
	c.wait("the pod finds its data after the power cut", short, cp1.succeeds("kubectl exec deploy/ledger -- busybox cat /data/sales | grep -x '42 sold'"))
	second.checkReaches(first)
	c.settle(nodes...)

	c.checkAddressMoves(nodes, []workload{first, second, third})

	// An address that a node has is refused, though no file says so.
	cp1.MayBlock = []lab.Reason{"AddonFailed"}
	good, err := cp1.CloudConfig()
	c.must(err)
	c.must(cp1.WriteCloudConfig(strings.Replace(good, "192.0.2.200-192.0.2.210", worker1.Address.String(), 1)))
	out, _ := cp1.cli("apply")
	c.contains("the refusal", out, "AddonFailed", worker1.Address.String()+", which is the node worker1's")
	c.contains("the cluster's addresses", cp1.sh("kubectl -n metallb-system get ipaddresspool default -o jsonpath={.spec}"), "192.0.2.200-192.0.2.210")

	worker1.MayBlock = []lab.Reason{"WasReset"}
	worker1.mustCLI("reset --yes")
	c.equal("the volume after a reset", worker1.sh("cat "+volumes+"/*_default_ledger/sales"), "42 sold")
	c.equal("the CNI files after a reset", worker1.sh("ls /etc/cni/net.d"), "")
}

// checkAddressMoves cuts the power of the node that answers for a LoadBalancer address. Each node has the workload of its index.
func (c *cluster) checkAddressMoves(nodes []*node, workloads []workload) {
	c.t.Helper()
	admin := nodes[0]
	// A node that has not heard of the others would answer too.
	address, holder := workloads[0].expose(), -1
	c.wait("one node answers for "+address, short, func() error {
		names := admin.sh("kubectl -n metallb-system get servicel2statuses -o jsonpath={.items[*].status.node}")
		if holder = slices.IndexFunc(nodes, func(n *node) bool { return n.Name == names }); holder < 0 {
			return fmt.Errorf("these do: %q", names)
		}
		return nil
	})
	c.waitPage(address, workloads[0].name)
	survivor := workloads[0]
	if holder == 0 {
		survivor = workloads[1]
		admin.sh("kubectl set selector service front app=" + survivor.name)
		for _, n := range nodes {
			c.wait(n.Name+" knows the new pod", short, n.succeeds("curl -sf --max-time 3 http://"+address+" | grep -x "+survivor.name))
		}
	}
	before, err := c.lab.Neighbour(c.ctx, address)
	c.must(err)
	c.equal("who answers for the address", before, nodes[holder].MAC())
	c.must(nodes[holder].PowerCut(c.ctx))
	c.waitPage(address, survivor.name)
	c.powerOn(nodes[holder])
	c.settle(nodes...)
	c.waitPage(address, survivor.name)
}
