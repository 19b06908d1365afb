//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"go.etcd.io/bbolt"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

// brokenKubelet passes for a kubelet until it is run as one.
const brokenKubelet = `#!/bin/sh
[ "$1" != --version ] || exec echo Kubernetes v` + current + `
echo "Error: this kubelet is broken" >&2
exit 1
`

// TestBrokenKubelet cuts the power just after a lone control plane has switched to a kubelet that does not work.
func TestBrokenKubelet(t *testing.T) {
	c := newCluster(t, firstNode)
	cp := c.add("cp1", roleInit, previous)
	c.powerOn(cp)
	c.settle(cp)
	checkData := cp.plantData()

	cp.Image = lab.Image{Kubernetes: current, Files: fstest.MapFS{"usr/bin/kubelet": {Data: []byte(brokenKubelet), Mode: 0o755}}}
	c.reboot(cp)
	cp.cutPowerWhen("the new kubelet has been started", "journalctl -b -t kubelet | grep 'is broken'")
	c.powerOn(cp)
	c.waitReady(cp)
	checkData(cp)
	c.equal("the kubelet that serves", cp.kubeletVersion(cp), previous)
	c.wait("the status names the cause", short, cp.succeeds("kairos-kubeadm status | grep 'this kubelet is broken'"))
}

// TestPassingFault has good settings fail their trial for a reason that then goes away, and others hide the cluster's data.
func TestPassingFault(t *testing.T) {
	const policy = "/etc/kubernetes/pki/audit.yaml"
	c := newCluster(t, firstNode)
	cp := c.add("cp1", roleInit, current)
	c.powerOn(cp)
	c.settle(cp)

	cp.MayBlock = []lab.Reason{"ChangeRolledBack"}
	cp.configure("clusterConfiguration: {apiServer: {extraArgs: {audit-policy-file: " + policy + "}}}")
	cp.checkApplyBlocks("ChangeRolledBack", "it is tried again")
	cp.write(policy, "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n")
	c.settle(cp)
	cp.sh("pgrep -ax kube-apiserver | grep -e --audit-policy-file")
	checkData := cp.plantData()

	// With this the API server is healthy, but finds an empty cluster.
	cp.configure("clusterConfiguration: {apiServer: {extraArgs: {etcd-prefix: /elsewhere}}}")
	cp.checkApplyBlocks("ChangeRolledBack", "this node belongs to")
	checkData(cp)
}

// setEtcdMember writes or, given nil, deletes an entry in the list of members in a stopped node's database.
func (n *node) setEtcdMember(id string, entry []byte) {
	n.c.t.Helper()
	n.c.must(n.WithDisk(n.c.ctx, "/var/lib/etcd", func(dir string) error {
		database, err := bbolt.Open(filepath.Join(dir, "member/snap/db"), 0o600, nil)
		if err != nil {
			return err
		}
		defer database.Close()
		return database.Update(func(tx *bbolt.Tx) error {
			if entry == nil {
				return tx.Bucket([]byte("members")).Delete([]byte(id))
			}
			return tx.Bucket([]byte("members")).Put([]byte(id), entry)
		})
	}))
}

// TestEtcdVersion takes etcd from 3.5 to 3.6: not with a stale member, and never back.
func TestEtcdVersion(t *testing.T) {
	const newer = "clusterConfiguration: {etcd: {local: {imageTag: 3.6.5-0}}}"
	c := newCluster(t, firstNode)
	cp := c.add("cp1", roleInit, previous)
	cp.MayBlock = []lab.Reason{"UpgradeRefused", "ChangeRolledBack", "ChangeRefused"}
	c.powerOn(cp)
	c.settle(cp)
	checkData, manifests := cp.plantData(), cp.manifests()

	c.must(cp.Shutdown(c.ctx))
	cp.setEtcdMember("abc", fmt.Appendf(nil, `{"id":%d,"peerURLs":["https://192.0.2.99:2380"],"name":"gone"}`, 0xabc))
	c.swapImage(current, cp)
	held := cp.waitStatus(lab.Blocked, "UpgradeRefused")
	c.contains("the status", held.Message, "removed member abc")
	c.contains("the notes", fmt.Sprint(held.Notes), "3.5.26")
	c.equal("manifests of the held upgrade", cp.manifests(), manifests)
	c.must(cp.Shutdown(c.ctx))
	cp.setEtcdMember("abc", nil)

	layer, _, err := image.Parts(c.ctx, current)
	c.must(err)
	archive, err := os.ReadFile(filepath.Join(layer, image.Archives, "registry.k8s.io_etcd_3.6.5-0.tar"))
	c.must(err)
	cp.Image = lab.Image{Kubernetes: previous, Files: fstest.MapFS{"opt/kube-images/etcd.tar": {Data: archive}}}
	c.powerOn(cp)
	c.settle(cp)

	checkNewer := func() {
		t.Helper()
		c.waitReady(cp)
		c.equal("etcd is still 3.6", strings.Contains(cp.sh("etcdctl endpoint status"), "3.6."), true)
		checkData(cp)
	}
	// One that never starts is rolled back.
	cp.configure(newer, "clusterConfiguration: {etcd: {local: {extraArgs: {no-such-flag: x}}}}")
	cp.checkApplyBlocks("ChangeRolledBack", "no-such-flag")
	c.contains("etcd", cp.sh("etcdctl endpoint status"), "3.5.")

	cp.configure(newer, crashingChange)
	_, _ = cp.cli("apply --timeout 1s")
	cp.cutPowerWhen("the trial has gone on from etcd", "grep no-such-flag /etc/kubernetes/manifests/kube-apiserver.yaml")
	c.powerOn(cp)
	c.contains("the status", cp.waitStatus(lab.Blocked, "ChangeRolledBack").Message, "kube-apiserver")
	checkNewer()
	cp.sh("if grep -r 'invalid downgrade' /var/log/pods; then exit 1; fi")
	cp.sh("find " + stateDir + "/snapshots -name '*before-etcd-image.db' -size +100k | grep .")

	cp.configure(newer)
	cp.mustCLI("apply")
	cp.configure()
	cp.checkApplyBlocks("ChangeRefused", "go back")
	checkNewer()
}

// TestEditedEtcd upgrades a lone control plane whose API server needs an edit in etcd's manifest, which an upgrade loses.
func TestEditedEtcd(t *testing.T) {
	const url, manifest = "https://127.0.0.1:12379", "/etc/kubernetes/manifests/etcd.yaml"
	const impatient = "initConfiguration: {timeouts: {controlPlaneComponentHealthCheck: 90s}}"
	c := newCluster(t, firstNode)
	cp := c.add("cp1", roleInit, previous)
	c.powerOn(cp)
	c.settle(cp)
	checkData := cp.plantData()

	cp.sh("sed 's|--listen-client-urls=|&" + url + ",|' " + manifest + " > /tmp/etcd.yaml && cp /tmp/etcd.yaml " + manifest)
	c.wait("etcd listens on the other port too", short, cp.succeeds("socat -u /dev/null TCP:127.0.0.1:12379"))
	c.settle(cp)
	cp.configure(impatient, "clusterConfiguration: {apiServer: {extraArgs: {etcd-servers: '"+url+"'}}}")
	cp.mustCLI("apply")

	cp.MayBlock = []lab.Reason{"UpgradeRefused"}
	c.swapImage(current, cp)
	c.contains("the status", cp.waitStatus(lab.Blocked, "UpgradeRefused").Message, "edited etcd's manifest", "kubeadm-config")
	c.waitReady(cp)
	checkData(cp)
	c.contains("the API server", cp.sh("kubectl get --raw /version"), "v"+previous)
	c.contains("etcd", cp.sh("etcdctl endpoint status"), "3.6.")

	// As the status advises.
	var settings domain.Document
	c.must(yaml.Unmarshal([]byte(cp.kubeadmConfig()), &settings))
	args, _ := settings.Get("etcd", "local", "extraArgs").([]any)
	urls := cp.sh("sed -n 's/.*--listen-client-urls=//p' " + manifest)
	settings.Set(append(args, map[string]string{"name": "listen-client-urls", "value": strings.TrimSpace(urls)}), "etcd", "local", "extraArgs")
	text, err := yaml.Marshal(settings)
	c.must(err)
	cp.write("/tmp/ClusterConfiguration", string(text))
	cp.sh("kubectl -n kube-system create configmap kubeadm-config --from-file /tmp/ClusterConfiguration --dry-run=client -o yaml | kubectl replace -f -")
	c.settle(cp)
	checkData(cp)
	c.equal("the kubelet", cp.kubeletVersion(cp), current)
}

// TestPatchRelease has a control plane join, without a registry, from an image of another patch release.
func TestPatchRelease(t *testing.T) {
	c := newCluster(t, firstNode)
	cp1, cp2 := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, "1.34.0")
	cp2.MayBlock = []lab.Reason{"VersionMismatch"}
	c.powerOn(cp1, cp2)
	c.contains("the status", cp2.waitStatus(lab.Blocked, "VersionMismatch").Message, "kube-apiserver:v"+current, "Boot an image with v"+current)
	c.checkEtcd(cp1)
	c.swapImage(current, cp2)
	c.settle(cp1, cp2)
	c.checkEtcd(cp1, cp2)
}
