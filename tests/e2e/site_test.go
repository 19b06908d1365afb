//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
	"kairos-kubeadm/tests/lab/subnet"
)

const (
	dualStack = `clusterConfiguration:
  apiServer: {certSANs: [192.0.2.11]} # The test itself comes in on the first network.
  networking: {podSubnet: "10.244.0.0/16,2001:db8:100::/56", serviceSubnet: "10.96.0.0/16,2001:db8:200::/112"}`
	onSecondNetwork = "node: {interface: eth1, hosts: {api.site.example: 198.51.100.11}}"
	// hostPod is a web server on the worker's own port 8080, behind a NodePort.
	hostPod = `{apiVersion: v1, kind: Pod, metadata: {name: onhost, labels: {app: onhost}}, spec: {nodeName: worker1, hostNetwork: true,
  terminationGracePeriodSeconds: 1, containers: [{name: web, image: "` + image.Workload + `",
    args: [sh, -c, "echo onhost >/index.html; exec busybox httpd -f -p 8080 -h /"]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: onhost}, spec: {type: NodePort, selector: {app: onhost}, ports: [{port: 80, targetPort: 8080, nodePort: 30081}]}}`
	siteFirewall = "firewall: {sources: [198.51.100.0/28, 2001:db8:1::/124], apiSources: [198.51.100.0/24, 192.0.2.1], cni: flannel}"
	siteExtras   = `node:
  labels: {example.com/site: harbour}
  taints: [{key: example.com/slow, effect: PreferNoSchedule}]
  sysctls: {net.ipv4.tcp_keepalive_time: 123}
  staticPods:
    beacon: |
      {apiVersion: v1, kind: Pod, metadata: {name: beacon}, spec: {hostNetwork: true, terminationGracePeriodSeconds: 1,
        containers: [{name: sleep, image: "` + image.Workload + `", args: [sleep, "9999"]}]}}`
)

// addHost returns a machine that is in no cluster.
func (c *cluster) addHost(name string) *node {
	c.t.Helper()
	machine, err := c.lab.AddNode(name, lab.Image{Kubernetes: current})
	c.must(err)
	c.must(machine.WriteCloudConfig("#cloud-config\nhostname: " + name + "\n"))
	return &node{Node: machine, c: c, role: roleWorker}
}

// plugIn gives the node a second interface, whose addresses end in last.
func (n *node) plugIn(last int) {
	n.c.t.Helper()
	n.sh(fmt.Sprintf(`ip link add eth1 link eth0 up type macvlan mode bridge
		ip address add 2001:db8:1::%x/64 dev eth1 nodad; ip address add 198.51.100.%[1]d/24 dev eth1`, last))
}

// dualStackPods does a dual-stack CNI's job on the second network.
func (n *node) dualStackPods(own int, peer *node, peers int) {
	n.c.t.Helper()
	n.write("/etc/cni/net.d/10-lab.conflist", fmt.Sprintf(`{"cniVersion": "0.4.0", "name": "lab", "plugins": [{
		"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipam": {"type": "host-local", "dataDir": "/run/lab/ipam",
		"ranges": [[{"subnet": "%s"}], [{"subnet": "2001:db8:100:%x::/64"}]]}}]}`, subnet.Pods(n.Address), own))
	n.sh(fmt.Sprintf("ip route replace %s via 198.51.100.%d; ip route add 2001:db8:100:%[2]x::/64 via 2001:db8:1::%[2]x", subnet.Pods(peer.Address), peers))
}

func (n *node) reaches(address string) bool {
	_, err := n.try("socat -u /dev/null TCP:" + address + ",connect-timeout=2")
	return err == nil
}

// checkHostNetwork fails unless the firewall lets the cluster, and nobody else, reach a pod on the worker's own network.
// onCP1 is a workload on cp1. The nodes' files are as they were afterwards.
func (c *cluster) checkHostNetwork(cp1, worker, outsider *node, onCP1 workload) {
	c.t.Helper()
	const direct, nodePort = "198.51.100.12:8080", "198.51.100.12:30081"
	fetch := func(address string) string { return "curl -sf --max-time 2 http://" + address + " | grep -x onhost" }
	fromPod := func(address string) func() error {
		return cp1.succeeds("kubectl exec deploy/" + onCP1.name + " -- busybox timeout 5 busybox wget -qO- http://" + address + " | grep -x onhost")
	}
	// The comment keeps kubectl from taking YAML that starts with a brace for JSON.
	cp1.write("/run/onhost.yaml", "# YAML\n"+hostPod)
	service := cp1.sh("kubectl apply -f /run/onhost.yaml >/dev/null; kubectl get service onhost -o jsonpath='{.spec.clusterIP}'")
	c.wait("the NodePort of a pod on the host network answers on its node", short, cp1.succeeds(fetch(nodePort)))
	c.wait("a pod reaches it through the Service", short, fromPod(service))
	c.wait("a pod reaches it directly", short, fromPod(direct))
	c.equal("a node that is only in sources reaches its port", cp1.reaches(direct), false)

	// From here on, cp1's pods bear its address, as they do with most CNIs.
	const masquerade = " POSTROUTING -t nat -d 198.51.100.12 -p tcp --dport 8080 -j MASQUERADE"
	cp1.sh("iptables -w -I" + masquerade)
	c.equal("a pod with its node's address gets in without firewall.nodes", fromPod(direct)() == nil, false)
	worker.configure(dualStack, onSecondNetwork, siteFirewall, siteExtras, "firewall: {nodes: [198.51.100.8/29]}")
	worker.mustCLI("apply")
	c.wait("a pod with its node's address reaches it directly", short, fromPod(direct))
	c.wait("a pod with its node's address reaches it through the Service", short, fromPod(service))
	c.wait("the NodePort answers on the other node", short, worker.succeeds(fetch("198.51.100.11:30081")))
	for _, address := range []string{direct, nodePort} {
		c.equal("the outsider reaches "+address, outsider.reaches(address), false)
	}
	cp1.sh("iptables -w -D" + masquerade + "; kubectl delete -f /run/onhost.yaml")
	worker.configure(dualStack, onSecondNetwork, siteFirewall, siteExtras)
	worker.mustCLI("apply")

	// The outsider's first address is in no range of apiSources, and the kubernetes Service does not change that.
	for _, via := range []struct {
		address string
		want    bool
	}{{"198.51.100.11", true}, {cp1.Address.String(), false}} {
		outsider.sh("ip route replace 10.96.0.1 via " + via.address)
		c.equal("the outsider reaches the kubernetes Service via "+via.address, outsider.reaches("10.96.0.1:443"), via.want)
	}
}

// TestSite builds a dual-stack cluster on the machines' second network, behind the firewall.
func TestSite(t *testing.T) {
	c := newCluster(t, "api.site.example")
	cp1, worker, outsider := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current), c.addHost("outsider")
	nodes := []*node{cp1, worker}
	for _, n := range nodes {
		n.configure(dualStack, onSecondNetwork, siteFirewall, siteExtras)
	}
	c.powerOn(cp1, worker, outsider)
	c.contains("the status without the interface", cp1.waitStatus(lab.Waiting, "AddressMissing").Message, "eth1")
	out, err := cp1.cli("doctor")
	c.equal("doctor passed a machine that lacks its address", err == nil, false)
	c.contains("doctor", out, "fail  address", "fix: check the network")
	cp1.plugIn(11)
	worker.plugIn(12)
	outsider.plugIn(200)
	cp1.dualStackPods(11, worker, 12)
	worker.dualStackPods(12, cp1, 11)
	c.settle(cp1, worker)

	for i, n := range nodes {
		object := n.object(cp1)
		c.contains("the addresses of "+n.Name, fmt.Sprint(object.Status.Addresses), fmt.Sprint("198.51.100.", 11+i), fmt.Sprintf("2001:db8:1::%x", 11+i))
		c.equal("the label of "+n.Name, object.Labels["example.com/site"], "harbour")
		c.contains("the taints of "+n.Name, fmt.Sprint(object.Spec.Taints), "example.com/slow")
		c.equal("the sysctl of "+n.Name, n.sh("sysctl -n net.ipv4.tcp_keepalive_time"), "123")
		c.wait("the static pod runs on "+n.Name, 90*time.Second, n.succeeds("pgrep -f 'sleep 999[9]'"))
		c.contains("doctor", n.mustCLI("doctor"), "ok    endpoint", "ok    images")
	}
	c.contains("etcd's members", cp1.sh("etcdctl member list"), "https://198.51.100.11:2380")

	client, server := cp1.deploy("client", worker), cp1.deploy("server", cp1)
	client.checkReaches(server)
	cp1.sh(`kubectl expose deployment server --name server6 --port 80 --overrides '{"spec": {"ipFamilies": ["IPv6"]}}'
		kubectl create service nodeport outside --tcp 80 --node-port 30080; kubectl set selector service outside app=server`)
	c.wait("the IPv6 Service answers", 90*time.Second, cp1.succeeds(
		"kubectl exec deploy/client -- busybox timeout 5 busybox wget -qO- http://server6.default.svc.cluster.local | grep -x server"))
	c.wait("the NodePort answers inside the range", 90*time.Second, worker.succeeds("curl -sf --max-time 2 http://198.51.100.11:30080"))

	c.checkHostNetwork(cp1, worker, outsider, server)

	closed := []string{"198.51.100.11:2379", "198.51.100.11:2380", "198.51.100.11:10250", "198.51.100.11:30080", "[2001:db8:1::c]:10250"}
	c.equal("the outsider reaches the API server", outsider.reaches("198.51.100.11:6443"), true)
	c.equal("a node reaches etcd", worker.reaches(closed[0]), true)
	outsider.sh("busybox ping -c 1 -W 5 198.51.100.11")
	if i := slices.IndexFunc(closed, outsider.reaches); i >= 0 {
		t.Fatalf("the outsider reaches %s", closed[i])
	}

	// What is taken out of the file is undone.
	c.equal("the plan of a settled node", cp1.mustCLI("plan"), "Nothing would change.")
	for _, n := range nodes {
		n.configure(dualStack, onSecondNetwork)
		c.contains("the plan", n.mustCLI("plan"), "remove the firewall", "put back net.ipv4.tcp_keepalive_time")
		status := n.mustCLI("apply")
		object := n.object(cp1)
		c.equal("the label of "+n.Name, object.Labels["example.com/site"], "")
		c.equal("the taint is left, with a note, on a worker only", strings.Contains(fmt.Sprint(object.Spec.Taints), "example.com/slow"), n == worker)
		c.equal("the status says how to remove the taint", strings.Contains(status, "example.com/slow:PreferNoSchedule-"), n == worker)
		n.sh("test $(sysctl -n net.ipv4.tcp_keepalive_time) != 123; test -z \"$(nft list tables | grep kairos)\"; nft list tables | grep -q nat")
		c.wait("the static pod has gone from "+n.Name, 90*time.Second, n.succeeds("! pgrep -f 'sleep 999[9]'"))
	}
	cp1.configure(dualStack, onSecondNetwork, "node: {interface: eth9}")
	cp1.sh("kairos-kubeadm apply --timeout 1s || true; systemctl restart kubelet")
	cp1.waitStatus(lab.Waiting, "AddressMissing")
	c.wait("a typo leaves the kubelet at its address", 90*time.Second, cp1.succeeds("pgrep -ax kubelet | grep -q node-ip=198.51.100.11,"))
	cp1.configure(dualStack, onSecondNetwork)
	cp1.mustCLI("apply")
	for _, address := range closed {
		c.equal("the outsider reaches "+address+" without the firewall", outsider.reaches(address), true)
	}
	worker.MayBlock = []lab.Reason{"WasReset"}
	worker.mustCLI("reset --yes")
	c.equal("our block is in /etc/hosts after a reset", strings.Contains(worker.sh("cat /etc/hosts"), "api.site.example"), false)

	cp1.sh("ip address del 198.51.100.11/24 dev eth1; ip address add 198.51.100.13/24 dev eth1")
	cp1.waitStatus(lab.Waiting, "AddressSettling")
	c.wait("the control plane serves at its new address", long, cp1.answersAt("198.51.100.13"))
}
