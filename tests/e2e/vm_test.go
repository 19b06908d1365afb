//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

// noSyncs has the kernel answer "done" to a unit's syncs without doing them. etcd and containerd keep theirs.
const noSyncs = "SystemCallFilter=~fsync:0 fdatasync:0 sync:0 syncfs:0"

// emulated gives Kubernetes the time that it needs without KVM. The lab's usual Settings are left out: a virtual machine needs none.
// It goes on where cloudConfig ends, inside clusterConfiguration.
const emulated = `      controllerManager: {extraArgs: {leader-elect: "false"}}
      scheduler: {extraArgs: {leader-elect: "false"}}
    initConfiguration:
      timeouts: {controlPlaneComponentHealthCheck: 15m}
`

const barePod = `{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {tolerations: [{operator: Exists}],
  volumes: [{name: host, hostPath: {path: /opt/bare, type: DirectoryOrCreate}}],
  containers: [{name: bare, image: "` + image.Workload + `", volumeMounts: [{name: host, mountPath: /host}],
    args: [sh, -c, "trap 'echo ended >/host/ended; exit 0' TERM; echo >/host/started; while :; do busybox sleep 1; done"]}]}}`

// TestVM runs a node on its own kernel, with cgroup v2 and the real kairos-agent, and pulls its plug.
// With LAB_NO_SYNC set, the product's syncs do nothing, and it must fail.
func TestVM(t *testing.T) {
	c := newCluster(t, firstNode)
	c.lab.Patience = 5
	boots := lab.Image{Kubernetes: current, KairosAgent: true}
	product := "kairos-kubeadm"
	if os.Getenv("LAB_NO_SYNC") != "" {
		boots.Files = fstest.MapFS{"usr/lib/systemd/system/kairos-kubeadm.service.d/no-sync.conf": {Data: []byte("[Service]\n" + noSyncs + "\n")}}
		product = "systemd-run --quiet --pipe --property '" + noSyncs + "' " + product
	}
	machine, err := c.lab.AddVM(c.ctx, "cp1", boots)
	c.must(err)
	cp := &node{Node: machine, c: c, role: roleInit}
	c.must(cp.WriteCloudConfig(cloudConfig(cp.Name, roleInit, clusterToken, c.endpoint) + emulated))
	cut := func() {
		t.Helper()
		c.must(cp.PowerCut(c.ctx))
		c.powerOn(cp)
	}

	c.powerOn(cp)
	c.contains("the console", cp.Console(), "swap is on")
	cp.cutPowerWhen("init has made its first keys", "test -e /etc/kubernetes/pki/apiserver.key")
	c.powerOn(cp)

	// The administrator's credentials are kept from here on, so a cluster with other keys does not pass.
	var api *lab.API
	c.wait("init has started the kubelet", long, func() (err error) {
		if api, err = cp.API(c.ctx); err == nil {
			err = cp.succeeds("pgrep -x kubelet")()
		}
		return err
	})
	writes := cp.keepWriting(api)
	acknowledged := func() {
		t.Helper()
		before := writes.count()
		c.must(c.lab.WaitEvery(c.ctx, "a write is acknowledged", long, 10*time.Millisecond, func() error {
			if writes.count() == before {
				return errors.New("none is")
			}
			return nil
		}))
	}
	acknowledged()
	cut()
	c.contains("the node after the second power cut", cp.sh("cat "+stateDir+"/state.json"), `"intent"`)
	checkServing := func() {
		t.Helper()
		c.settle(cp)
		c.wait("DNS answers", long, cp.succeeds("busybox nslookup -type=a kubernetes.default.svc.cluster.local 10.96.0.10 | grep -x 'Address: 10.96.0.1'"))
	}
	checkServing()

	c.equal("the cgroups", cp.sh("stat -fc %T /sys/fs/cgroup"), "cgroup2fs")
	c.equal("the runtime", cp.object(cp).Status.NodeInfo.ContainerRuntimeVersion, "containerd://"+image.ContainerdVersion[1:])
	c.equal("swap", cp.sh("swapon --show"), "")
	c.equal("sysctls", cp.sh("sysctl -n net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables"), "1\n1")
	cp.sh("grep -w ^br_netfilter /proc/modules; grep -w ^overlay /proc/modules")

	// While images are unpacked and pods start, containerd flushes the whole disk. On a settled node only our own syncs count.
	archive := cp.sh(product + " backup create")
	sum := cp.sh("gzip --test " + archive + "; sha256sum " + archive)
	acknowledged()
	cut()
	c.equal("the backup from just before the power cut", cp.sh("sha256sum "+archive), sum)
	checkServing()

	// The kubelet holds a shutdown up until it has ended its pods, and one with no controller does not come back.
	cp.write("/run/bare.yaml", barePod)
	c.wait("a pod with no controller runs", short, cp.succeeds("kubectl get pod bare || kubectl create -f /run/bare.yaml; test -e /opt/bare/started"))
	c.contains("the inhibitors", cp.sh("systemd-inhibit --list"), "kubelet")
	c.reboot(cp)
	checkServing()
	c.equal("the pod's last words", cp.sh("cat /opt/bare/ended"), "ended")
	c.wait("the pod counts as ended", short, cp.succeeds(fmt.Sprintf("kubectl get pod bare -o jsonpath=%q | grep -xE 'Succeeded|Failed'", "{.status.phase}")))
	writes.checkNoneLost(cp)
}
