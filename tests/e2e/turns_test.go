//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/tests/lab"
)

const bootID = "cat /proc/sys/kernel/random/boot_id"

// TestTurns has taints follow the files, reboots two workers and the control plane by command, and retires a worker.
func TestTurns(t *testing.T) {
	c := newCluster(t, firstNode)
	cp1, worker1, worker2 := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current), c.add("worker2", roleWorker, current)
	worker1.configure("node: {taints: [{key: joined, effect: PreferNoSchedule}]}")
	c.powerOn(cp1, worker1, worker2)
	c.settle(cp1, worker1, worker2)

	c.followTaints(cp1, worker1)
	c.rebootInTurns(cp1, worker1, worker2)
	c.retire(cp1, worker2)

	cp1.mustCLI("reboot")
	cp1.comeBack()
	c.settle(cp1, worker1, worker2)
	c.equal("the control plane is cordoned after its reboot", cp1.object(cp1).Spec.Unschedulable, false)
}

func (c *cluster) followTaints(cp1, worker *node) {
	hasTaints := func(n *node, want string) {
		c.t.Helper()
		c.wait(fmt.Sprintf("%s has the taints %q", n.Name, want), short,
			cp1.succeeds(fmt.Sprintf(`got=$(kubectl get node %s -o 'jsonpath={.spec.taints[*].key}'); echo "$got" >&2; test "$got" = "%s"`, n.Name, want)))
	}
	c.wait("a control plane knows the worker's taint", short, cp1.succeeds("kubectl get node worker1 --show-labels | grep -F node-restriction.kubernetes.io/taint-"))
	cp1.sh("kubectl taint node worker1 theirs:PreferNoSchedule")
	cp1.configure("initConfiguration: {nodeRegistration: {taints: []}}")
	cp1.mustCLI("apply")
	hasTaints(cp1, "")

	// To have named an administrator's taint does not make it the file's.
	worker.configure("node: {taints: [{key: later, effect: PreferNoSchedule}, {key: theirs, effect: PreferNoSchedule}]}")
	worker.mustCLI("apply")
	hasTaints(worker, "theirs later")
	worker.configure()
	worker.mustCLI("apply")
	hasTaints(worker, "theirs")

	out, _ := worker.try("kubectl --kubeconfig /etc/kubernetes/kubelet.conf label node worker1 kairos-kubeadm.node-restriction.kubernetes.io/taint-a= 2>&1")
	c.contains("a worker's attempt to call a taint its own", out, "not allowed to modify labels")
}

func (c *cluster) rebootInTurns(cp1, first, second *node) {
	web := cp1.deploy("web", first)
	pod, boot := web.pod(), second.sh(bootID)
	c.contains("the command's last words", first.mustCLI("reboot"), "reboots now")
	c.must(first.AwaitReboot(c.ctx))
	c.equal("the pod is still there after the drain", cp1.sh("kubectl get pod --ignore-not-found "+pod), "")

	// The first is off, and keeps its turn.
	second.sh("setsid kairos-kubeadm reboot >/dev/null 2>&1 &")
	c.wait("the second worker waits for the first", short, second.succeeds("kairos-kubeadm status | grep \"another's turn\""))
	c.wait("the control plane names the holder", short, cp1.succeeds("kairos-kubeadm status | grep 'is with worker1, which does not answer'"))
	c.equal("the second worker is cordoned out of turn", second.object(cp1).Spec.Unschedulable, false)

	c.powerOn(first)
	// Not c.wait, which runs commands in a node that may be shutting down.
	c.must(lab.Poll(c.ctx, short, 200*time.Millisecond, func() error {
		switch cordoned := cp1.sh("kubectl get nodes --field-selector spec.unschedulable=true -o name"); cordoned {
		case "node/" + second.Name:
			return nil
		case "", "node/" + first.Name:
			return errors.New("the second worker is not drained")
		default:
			return lab.Fatal(fmt.Errorf("these are drained together: %s", cordoned))
		}
	}))
	second.comeBack()
	c.settle(cp1, first, second)
	c.wait("all turns are given back", short, cp1.succeeds(`test -z "$(kubectl get nodes -l kairos-kubeadm.io/turn -o name)"`))
	c.equal("cordoned Nodes", cp1.sh("kubectl get nodes --field-selector spec.unschedulable=true -o name"), "")
	c.equal("the second worker is in its former boot", second.sh(bootID) == boot, false)
	web.pod()
}

// comeBack boots a node that is rebooting by itself.
func (n *node) comeBack() {
	n.c.t.Helper()
	n.c.must(n.AwaitReboot(n.c.ctx))
	n.c.powerOn(n)
}

func (c *cluster) retire(cp1, worker *node) {
	const volume = "/usr/local/kairos-kubeadm/volumes/a/data"
	out, err := cp1.cli("retire --yes")
	c.equal("the last control plane was retired without --force", err == nil, false)
	c.contains("the refusal", out, "last control plane", "--force")

	worker.write(volume, "the user's")
	file, err := worker.CloudConfig()
	c.must(err)
	worker.MayBlock = []lab.Reason{"Retired", "WasReset"}
	out = worker.mustCLI("retire --yes")
	c.contains("the command's last words", out, "Your volumes were left")
	c.equal("it says that the Node may be left", strings.Contains(out, "remove-node"), false)
	worker.waitStatus(lab.Blocked, "Retired")
	c.equal("files with secrets", worker.sh("grep -rlsE -D skip '"+clusterToken+"|"+bootstrapToken+"|BEGIN [A-Z ]*PRIVATE KEY' /oem /usr/local/cloud-config "+
		"/run/kairos-kubeadm /etc/kubernetes /var/lib/kubelet /var/lib/kairos /opt || true"), "")
	c.equal("the state directory", worker.sh("ls -A "+stateDir), "retired")
	c.equal("the rest of the cloud-config", worker.sh("cat "+lab.CloudConfigPath), "#cloud-config\nhostname: "+worker.Name)
	c.equal("the volume", worker.sh("cat "+volume), "the user's")

	c.reboot(worker)
	worker.waitStatus(lab.Blocked, "Retired")
	c.must(worker.WriteCloudConfig(file))
	_, _ = worker.cli("apply")
	worker.waitStatus(lab.Blocked, "Retired")
	c.equal("its Node", cp1.sh("kubectl get node --ignore-not-found "+worker.Name), "")

	worker.sh("rm " + stateDir + "/retired")
	worker.mustCLI("apply")
}
