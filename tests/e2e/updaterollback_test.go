//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

// tillManifest has a pod on each worker, which is ready if the image has a driver for that machine.
const tillManifest = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: till}
spec:
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: drivers, hostPath: {path: /usr/share/drivers}}]
      containers:
        - name: till
          image: ` + image.Workload + `
          args: [sleep, "86400"]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts: [{name: drivers, mountPath: /drivers, readOnly: true}]
          readinessProbe: {exec: {command: [/bin/busybox, sh, -c, 'test -e /drivers/$NODE']}, periodSeconds: 3, timeoutSeconds: 5}
`

// newLabel is what the cloud-configs in an update file add.
const newLabel = "node: {labels: {example.com/config: new}}"

func (n *node) hasNewLabel(via *node) bool {
	n.c.t.Helper()
	return n.object(via).Labels["example.com/config"] == "new"
}

// bootedImages lists what the node has booted so far, such as "old, new, old (passive)".
func (n *node) bootedImages() string {
	var images []string
	for _, boot := range n.Boots() {
		images = append(images, boot.Image.KairosVersion()+map[bool]string{true: " (passive)"}[boot.Passive])
	}
	return strings.Join(images, ", ")
}

// fetchReleases fills the lab's cache beforehand, or a node would seem to take minutes to boot into one.
func (c *cluster) fetchReleases(versions ...string) {
	c.t.Helper()
	for _, version := range versions {
		_, _, err := image.Parts(c.ctx, version)
		c.must(err)
	}
}

// TestUpdateRollback brings an image that boots, and on the second machine breaks a workload.
func TestUpdateRollback(t *testing.T) {
	const serial = 7
	c := newCluster(t, firstNode)
	cp, worker1, worker2 := c.add("cp1", roleInit, previous), c.add("worker1", roleWorker, previous), c.add("worker2", roleWorker, previous)
	all := []*node{cp, worker1, worker2}
	for _, n := range all {
		n.Image.Version, n.Image.Files = "old", fstest.MapFS{"usr/share/drivers/worker1": {}, "usr/share/drivers/worker2": {}}
	}
	p := c.newPublisher()
	p.takeUpdates(all)
	stick := c.stickWith(p.build(updateFile{
		serial: serial, configs: p.configs(all, newLabel),
		images: []lab.Image{{Kubernetes: current, Version: "new", Files: fstest.MapFS{"usr/share/drivers/worker1": {}}}},
	}))
	c.fetchReleases(current)
	c.powerOn(all...)
	c.settle(all...)
	checkData := cp.plantData()
	cp.apply(tillManifest)
	tillsWork := cp.succeeds("kubectl get daemonset till -o jsonpath={.status.numberAvailable} | grep -x 2")
	c.wait("both tills work", short, tillsWork)
	manifests := cp.manifests()

	c.must(worker2.Plug(stick))
	c.wait("both workers have the new image and their new config", long, func() error {
		for _, n := range []*node{worker1, worker2} {
			if n.Booted().Image.Version != "new" || !n.hasNewLabel(cp) {
				status, err := cp.update()
				return fmt.Errorf("%s has not, and the update is %+v (%w)", n.Name, status, err)
			}
		}
		return nil
	})
	cp.waitUpdate(serial, "Undone")

	checkAsBefore := func() {
		t.Helper()
		c.settle(all...)
		c.checkVersions(previous, all...)
		c.wait("both tills work", short, tillsWork)
		checkData(cp)
		c.equal("the control plane's manifests", cp.manifests(), manifests)
		for _, n := range all {
			c.equal("the image of "+n.Name, n.waitUpdate(serial, "Undone").Image, "old")
			c.contains("`update status` on "+n.Name, n.mustCLI("update status || true"), "Undone", "default/daemonset/till")
			config, err := n.CloudConfig()
			c.must(err)
			c.equal("the cloud-config of "+n.Name, config, p.configs(all)[n.Name])
			c.equal(n.Name+" has the new label", n.hasNewLabel(cp), false)
			c.equal(n.Name+" is cordoned", n.object(cp).Spec.Unschedulable, false)
		}
	}
	checkAsBefore()

	c.reboot(all...)
	c.wait("worker2 has read the stick again", short, worker2.succeeds(`kairos-kubeadm status -o json | grep '"stick": *"Done"'`))
	checkAsBefore()
	c.equal("the boots of cp1", cp.bootedImages(), "old, old")
	for _, n := range []*node{worker1, worker2} {
		c.equal("the boots of "+n.Name, n.bootedImages(), "old, new, old (passive), old")
	}
}
