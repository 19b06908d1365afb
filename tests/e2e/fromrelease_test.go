//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"kairos-kubeadm/tests/lab/image"
)

const releasedSections = `
security: {controlPlaneSecret: only-control-planes-know-this-one}
hardening: {profile: cis, encryptSecrets: true}
addons:
  prune: true
  manifests:
    shop: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default}}
`

// TestFromRelease has the last release make a cluster, which then goes back and forth between that binary and this one.
func TestFromRelease(t *testing.T) {
	c := newCluster(t, firstNode)
	released, err := image.Released(c.ctx)
	c.must(err)
	cp, worker := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current)
	cp.configure(fmt.Sprintf(releasedSections, "first"))
	cp.Image.Product, worker.Image.Product = released, released
	c.powerOn(cp, worker)
	c.settle(cp, worker)
	checkData := cp.plantData()
	cp.createSecret("hidden")
	archive := cp.sh("kairos-kubeadm backup create")
	cp.sh("kubectl create configmap after-the-backup")

	kept := func() string {
		t.Helper()
		return fmt.Sprintln(cp.manifests(), cp.kubeadmConfig(), cp.sh("cd /etc/kubernetes; sha256sum *.conf pki/*.* pki/etcd/*"),
			cp.sh("kubectl -n kube-system get daemonset/kube-proxy deployment/coredns -o jsonpath='{.items[*].metadata.generation}'"),
			cp.uid(configMaps+"/after-the-backup"), cp.object(cp).UID, worker.object(cp).UID)
	}
	before, addon := kept(), cp.uid(configMaps+"/first")
	boot := func(product, version string) {
		t.Helper()
		cp.Image.Product, worker.Image.Product = product, product
		c.reboot(cp, worker)
		c.settle(cp, worker)
		c.equal("the released binary runs", cp.succeeds("kairos-kubeadm version | grep -w released")() == nil, version == "released")
		c.equal("the cluster under the "+version+" binary", kept(), before)
		for _, n := range []*node{cp, worker} {
			c.equal("starts of the kubelet of "+n.Name, n.starts("kubelet.service"), 1)
		}
		checkData(cp)
		cp.checkEncrypted("hidden")
		c.contains("the list of backups", cp.mustCLI("backup list"), archive[len(stateDir+"/backups/"):])
	}
	// Pruning shows that each binary reads the other's record of what an add-on holds.
	replaceAddon := func(from, to string) {
		t.Helper()
		c.equal("the add-on's object", cp.uid(configMaps+"/"+from), addon)
		cp.configure(fmt.Sprintf(releasedSections, to))
		cp.mustCLI("apply")
		c.equal("the add-on's former object", cp.sh("kubectl get configmap "+from+" --ignore-not-found"), "")
		addon = cp.uid(configMaps + "/" + to)
	}

	boot("", "current")
	replaceAddon("first", "second")
	boot(released, "released")
	replaceAddon("second", "third")
	boot("", "current")

	cp.mustCLI("restore " + archive + " --yes --timeout 8m")
	c.settle(cp, worker)
	checkData(cp)
	cp.checkEncrypted("hidden")
	c.equal("what came after the backup", cp.sh("kubectl get configmap after-the-backup --ignore-not-found"), "")
}
