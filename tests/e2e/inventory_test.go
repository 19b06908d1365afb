//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/tests/lab"
)

// Ansible would reach cp1 through NAT. The second control plane also runs workloads.
const kubesprayInventory = `[all]
cp1 ansible_host=203.0.113.11 ip=192.0.2.11
cp2 ansible_host=192.0.2.12

[kube-master]
cp[1:2]

[etcd:children]
kube-master

[kube-node]
cp2

[k8s-cluster:children]
kube-master
kube-node

[k8s-cluster:vars]
ansible_user=kairos
kube_service_addresses=10.233.0.0/18
`

const oneMoreWorker = `
[kube-node:children]
tills

[tills]
till1 ip=192.0.2.13 node_labels="{'example.com/lane': '1'}"
`

// TestInventory boots what generate makes of a Kubespray inventory, and uses the cluster from its secrets file.
func TestInventory(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	cp1, cp2, till := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current), c.add("till1", roleWorker, current)
	// Generated files bring the built-in network.
	for _, n := range []*node{cp1, cp2, till} {
		n.Image.NoCNI, n.Image.Builtin = true, true
	}
	operate := func(args ...string) string {
		t.Helper()
		out, err := c.lab.Operate(c.ctx, args...)
		c.must(err)
		return out
	}
	generate := func(dir, inventory string) string {
		t.Helper()
		path := filepath.Join(dir, "hosts")
		c.must(os.WriteFile(path, []byte(inventory), 0o600))
		return operate("generate", "--kubernetes-version", current, "--endpoint", c.endpoint, "--dir", dir, "--secrets", filepath.Join(dir, "secrets.yaml"), path)
	}
	install := func(dir string, n *node) {
		t.Helper()
		text, err := os.ReadFile(filepath.Join(dir, n.Name+".yaml"))
		c.must(err)
		c.must(n.Configure(string(text)))
	}

	// The worker's file comes from a second run, and must fit the files of the first.
	site := t.TempDir()
	generate(site, kubesprayInventory)
	install(site, cp1)
	install(site, cp2)
	c.contains("the second run", generate(site, kubesprayInventory+oneMoreWorker), "cp1.yaml (unchanged)", "cp2.yaml (unchanged)", "till1.yaml (created)")
	install(site, till)
	c.powerOn(cp1, cp2, till)
	c.settle(cp1, cp2, till)

	tainted := func(n *node) bool {
		return slices.ContainsFunc(n.object(cp1).Spec.Taints, func(t corev1.Taint) bool { return t.Key == "node-role.kubernetes.io/control-plane" })
	}
	c.equal("cp1 is kept free of workloads", tainted(cp1), true)
	c.equal("cp2 is kept free of workloads", tainted(cp2), false)
	c.equal("the worker's label", till.object(cp1).Labels["example.com/lane"], "1")
	c.equal("the API's Service", get[corev1.Service](cp1, "/api/v1/namespaces/default/services/kubernetes").Spec.ClusterIP, "10.233.0.1")
	c.contains("cp1 as the worker resolves it", till.sh("getent hosts cp1"), "192.0.2.11")

	// The worker has no administrator's credentials of its own, so it stands for the operator's computer.
	kubectl := func(kubeconfig, args string) (string, error) {
		till.write("/run/operator/config", kubeconfig)
		return till.try("kubectl --kubeconfig /run/operator/config " + args + " 2>&1")
	}
	const allNodes = "node/cp1\nnode/cp2\nnode/till1"
	for source, kubeconfig := range map[string]string{
		"the secrets file": operate("kubeconfig", "--secrets", filepath.Join(site, "secrets.yaml")),
		"a control plane":  cp2.sh("kairos-kubeadm kubeconfig"),
	} {
		c.contains("the kubeconfig from "+source, kubeconfig, "server: https://"+c.endpoint+":6443")
		out, err := kubectl(kubeconfig, "get nodes -o name")
		c.must(err)
		c.equal("the nodes, by the kubeconfig from "+source, out, allNodes)
	}
	auditor := operate("kubeconfig", "--secrets", filepath.Join(site, "secrets.yaml"), "--user", "auditor", "--group", "viewers")
	out, err := kubectl(auditor, "auth whoami")
	c.must(err)
	c.contains("the named user", out, "auditor", "viewers")
	out, _ = kubectl(auditor, "get nodes")
	c.contains("what the named user may list", out, "Forbidden")
	out, _ = till.cli("kubeconfig")
	c.contains("kubeconfig on a worker", out, "not a control plane")

	keyLine := strings.Split(cp1.sh("cat /etc/kubernetes/pki/ca.key"), "\n")[2]
	shown := cp1.sh("journalctl -b -o cat; kairos-kubeadm status -o json; kairos-kubeadm render --stages " + lab.CloudConfigPath)
	c.equal("the CA's key is shown", strings.Contains(shown, keyLine), false)

	// A file made from other secrets does not replace the CA of a live cluster.
	const caFiles = "sha256sum /etc/kubernetes/pki/ca.*"
	before, other := cp1.sh(caFiles), t.TempDir()
	generate(other, kubesprayInventory)
	install(other, cp1)
	cp1.MayBlock = []lab.Reason{"ChangeRefused"}
	out, _ = cp1.cli("apply")
	c.contains("the refusal", out, "ChangeRefused", "security.ca")
	c.equal("the CA's files", cp1.sh(caFiles), before)
	install(site, cp1)
	cp1.mustCLI("apply")
	c.settle(cp1, cp2, till)
}
