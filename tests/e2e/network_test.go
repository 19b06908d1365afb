//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

const (
	builtinOnSecondNetwork = `node: {interface: eth1}
vip: {}
storage: {local: {path: /opt/volumes}}
loadBalancer: {addresses: [198.51.100.200, "2001:db8:1::200"]}
firewall: {sources: [198.51.100.0/24, "2001:db8:1::/64"], apiSources: [192.0.2.1]}`
	dualStackFront = `# YAML
{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, ipFamilyPolicy: RequireDualStack, selector: {app: second}, ports: [{port: 80}]}}`
	withHostPort = `# YAML
{apiVersion: v1, kind: Pod, metadata: {name: ported}, spec: {nodeName: worker1, terminationGracePeriodSeconds: 1, containers: [{name: web, image: "` + image.Workload + `",
  args: [sh, -c, "echo ported >/index.html; exec busybox httpd -f -p 80 -h /"], ports: [{containerPort: 80, hostPort: 8090}]}]}}`
)

// TestNetwork runs the built-in add-ons in dual stack on a second interface, and then changes what they depend on.
func TestNetwork(t *testing.T) {
	c := newCluster(t, "198.51.100.100")
	cp1, worker, outsider := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current), c.addHost("outsider")
	configure := func(sections ...string) {
		for _, n := range []*node{cp1, worker} {
			n.Image = lab.Image{Kubernetes: current, NoCNI: true, Builtin: true}
			n.configure(append([]string{dualStack, builtinOnSecondNetwork}, sections...)...)
		}
	}
	configure("network: {cni: flannel}")
	c.powerOn(cp1, worker, outsider)
	for i, n := range []*node{cp1, worker, outsider} {
		n.plugIn(11 + i)
	}
	c.settle(cp1, worker)
	annotations := cp1.object(cp1).Annotations
	c.equal("Flannel's addresses for cp1", annotations["flannel.alpha.coreos.com/public-ip"]+" "+annotations["flannel.alpha.coreos.com/public-ipv6"], "198.51.100.11 2001:db8:1::b")

	first, second := cp1.deploy("first", cp1), cp1.deploy("second", worker)
	cp1.apply(dualStackFront)
	cp1.apply(withHostPort)
	cp1.apply(ledger)
	checkReach := func(device string) {
		t.Helper()
		first.checkReaches(second)
		for family, url := range []string{"http://%s", "http://[%s]"} {
			address := cp1.sh(fmt.Sprintf("kubectl get pod %s -o jsonpath={.status.podIPs[%d].ip}", second.pod(), family))
			c.wait("a pod reaches "+address+" over "+device, short, cp1.succeeds("ip route get "+address+" | grep ' dev "+device+"'; "+
				"kubectl exec deploy/first -- busybox timeout 5 busybox wget -qO- "+fmt.Sprintf(url, address)+" | grep -x second"))
		}
		for _, url := range []string{"http://198.51.100.200", "http://[2001:db8:1::200]"} {
			c.wait("the outsider reaches "+url, short, outsider.succeeds("curl -gsf --max-time 3 "+url+" | grep -x second"))
		}
	}
	checkReach("flannel")
	c.wait("a hostPort answers", short, outsider.succeeds("curl -sf --max-time 3 http://198.51.100.12:8090 | grep -x ported"))

	c.wait("the volume is at the chosen path", short, worker.succeeds("test -d /opt/volumes/*_default_ledger"))
	c.equal("the mode of a directory that the user chose", worker.sh("stat -c %a /opt/volumes"), "755")
	cp1.sh("kubectl delete deploy/ledger pvc/ledger")
	c.wait("the volume goes with its claim", short, worker.succeeds("test -z \"$(ls /opt/volumes)\""))

	configure("network: {cni: flannel, backend: host-gw}")
	cp1.mustCLI("apply")
	checkReach("eth1")

	worker.sh("ip address delete 198.51.100.12/24 dev eth1; ip address add 198.51.100.22/24 dev eth1")
	c.wait("the pods' route follows the worker to its new address", long, cp1.succeeds("ip route | grep '^10.244.* via 198.51.100.22'"))
	c.wait("its speaker does too", long, cp1.succeeds("socat -u /dev/null TCP:198.51.100.22:7946,connect-timeout=2"))
	checkReach("eth1")

	cp1.configure(dualStack, builtinOnSecondNetwork, "network: {cni: flannel, backend: host-gw}", "addons: {remove: [builtin/load-balancer]}")
	cp1.mustCLI("apply")
	c.wait("MetalLB is gone", short, cp1.succeeds(`test -z "$(kubectl -n metallb-system get pods,ipaddresspools -o name)"`))
	c.settle(cp1, worker)
}
