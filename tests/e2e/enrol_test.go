//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/tests/lab"
)

const fleetWithSpare = `fleet: shops
%s
sites:
  - name: quay
    endpoint: %s
    machines:
      - {name: cp1, role: controlplane, address: %s, schedulable: true}
      - {name: cp2, role: controlplane, address: %s, schedulable: true, mac: "52:54:00:12:34:56"}
      - {name: cp3, role: controlplane, address: %s, schedulable: true}
`

// TestEnrol has a blank spare, with another image and another address, take the place of the machine that founded the cluster.
func TestEnrol(t *testing.T) {
	w := newWorkstation(t, lab.BalancerHost, "")
	cp1, cp2, cp3 := w.list("cp1", roleInit), w.list("cp2", roleControlPlane), w.list("cp3", roleControlPlane)
	spare := w.add("spare", roleControlPlane, current)
	spare.Image.Version = "medium"

	sections, err := lab.Sections(lab.Settings, ownNetwork, "update: {keys: ["+strings.TrimSpace(w.succeed("update keygen"))+"]}")
	w.must(err)
	shared, err := yaml.Marshal(map[string]string{"config": sections})
	w.must(err)
	generate := func(cp1Address netip.Addr) {
		w.must(os.WriteFile(w.path("fleet.yaml"), fmt.Appendf(nil, fleetWithSpare, shared, w.endpoint, cp1Address, cp2.Address, cp3.Address), 0o600))
		w.succeed("generate fleet.yaml")
	}
	generate(cp1.Address)
	for _, n := range w.listed {
		w.must(n.WriteCloudConfig(w.read("sites/quay/cloud-configs/" + n.Name + ".yaml")))
	}
	w.succeed("generate --spare fleet.yaml")
	w.must(spare.WriteCloudConfig(w.read("spare/cloud-config.yaml")))
	w.must(spare.RestartByItself())
	w.must(w.lab.SaveImage(w.path("os.tar"), lab.Image{Kubernetes: current, Version: "site"}, lab.Packing{}))
	w.succeed("update build fleet.yaml --enrol --output other.update")
	w.succeed("update build fleet.yaml --site quay --replace cp1 --image os.tar --output cp1.update")

	w.powerOn(cp1, cp2, cp3, spare)
	shown := spare.screen()
	shown.waitFor("Fleet: shops", spare.MAC(), "This is a spare machine", "waits for a USB stick", "Code: SpareWaiting")
	spare.MayBlock = []lab.Reason{"EnrolmentRefused"}
	w.must(spare.Plug(w.stickWith(w.path("other.update"))))
	shown.waitFor("cannot use the USB stick", "EnrolmentRefused", "OtherMachine")
	w.must(spare.Pull())
	shown.waitFor("Code: SpareWaiting")
	spare.MayBlock = nil

	w.settle(cp1, cp2, cp3)
	checkData := cp2.plantData()
	w.must(spare.Plug(w.stickWith(w.path("cp1.update"))))
	spare.waitStatus(lab.Waiting, "PredecessorAlive")
	spare.screen().waitFor("is still running", "Switch that machine off", "Code: PredecessorAlive")
	w.equal("the spare's cloud-config while cp1 runs", w.files(spare), w.read("spare/cloud-config.yaml"))

	w.must(cp1.PowerCut(w.ctx))
	whole := func() {
		t.Helper()
		for _, n := range []*node{spare, cp2, cp3} {
			n.waitStatus(lab.Converged, "")
		}
		// The spare goes by cp1's name now.
		w.waitNodeAt(cp2, cp1, spare.Address)
		w.checkEtcd(cp2, cp3, cp1)
		checkData(spare)
	}
	whole()
	w.contains("etcd's members", cp2.sh("etcdctl member list"), "cp1, https://"+spare.Address.String()+":2380")
	w.equal("the spare's boots", spare.bootedImages(), "medium, site, site")
	w.equal("the new cp1 has the spares' key", strings.Contains(w.files(spare), "AGE-SECRET-KEY"), false)

	// The fleet file catches up, with the stick still in.
	generate(spare.Address)
	w.succeed("apply fleet.yaml --site quay --yes")
	w.equal("the new cp1's cloud-config", w.files(spare), w.read("sites/quay/cloud-configs/cp1.yaml"))
	whole()
}

// waitNodeAt waits until the Node with n's name is Ready at an address.
func (c *cluster) waitNodeAt(via, n *node, address netip.Addr) {
	c.t.Helper()
	c.wait(fmt.Sprintf("the Node %s is Ready at %s", n.Name, address), short, func() error {
		status := n.object(via).Status
		ready := slices.ContainsFunc(status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if !ready || !slices.Contains(status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address.String()}) {
			return fmt.Errorf("it is at %v, and Ready is %t", status.Addresses, ready)
		}
		return nil
	})
}
