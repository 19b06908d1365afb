//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/s3server"
)

const (
	backupSections = `
backup:
  recipients: [%s]
  s3: {endpoint: %q, bucket: %s, prefix: site/one, accessKeyID: %s, secretAccessKey: %s}
clusterConfiguration:
  apiServer:
    extraArgs: {encryption-provider-config: /etc/kubernetes/encryption/config.json}
    extraVolumes: [{name: encryption, hostPath: /etc/kubernetes/encryption, mountPath: /etc/kubernetes/encryption, readOnly: true}]
`
	encryptionStage = `
stages:
  fs:
    - files:
        - path: /etc/kubernetes/encryption/config.json
          permissions: 384
          content: |
            {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": [
              {"resources": ["secrets"], "providers": [{"aescbc": {"keys": [{"name": "lab", "secret": "MDEyMzQ1Njc4OWFiY2RlZg=="} ] } } ] } ] }
`
	identityPath = "/run/identity"
	// restorable is all that a restore may change, as one text.
	restorable = "cat " + stateDir + "/state.json; find /etc/kubernetes /var/lib/etcd " + stateDir + " -printf '%p %s\\n' | sort"
)

// TestRestore restores with etcd 3.5 and 3.6, whose images have different tools.
func TestRestore(t *testing.T) {
	t.Run("OldKubeadm", restoreWithOldKubeadm)
	t.Run("Disasters", restoreAfterDisasters)
}

// restoreWithOldKubeadm takes a lone control plane back to a local backup, with v1beta3, etcdctl and no backup section.
func restoreWithOldKubeadm(t *testing.T) {
	c := newCluster(t, firstNode)
	cp := c.add("cp1", roleInit, "1.30.3")
	c.powerOn(cp)
	c.settle(cp)
	checkData, revision := cp.plantData(), cp.revision()
	archive := cp.sh("kairos-kubeadm backup create")
	cp.sh("kubectl delete configmap precious")

	cp.mustCLI("restore " + archive + " --yes --timeout 8m")
	c.settle(cp)
	checkData(cp)
	if raised := cp.revision(); raised < revision+1_000_000_000 {
		t.Fatalf("etcd's revision went from %d to only %d", revision, raised)
	}
	// Otherwise the kubelet would be left with a certificate that nothing renews.
	cp.sh("grep kubelet-client-current.pem /etc/kubernetes/kubelet.conf")
}

// restoreAfterDisasters brings one cluster back three times: on a blank machine of another name and address, in place
// after quorum is lost, and on its wiped init node, which has meanwhile founded an empty cluster.
func restoreAfterDisasters(t *testing.T) {
	c := newCluster(t, lab.BalancerHost)
	storage := t.TempDir()
	url, stop, err := c.lab.ServeS3(c.ctx, storage)
	c.must(err)
	defer stop()
	identity, err := age.GenerateX25519Identity()
	c.must(err)
	sections := fmt.Sprintf(backupSections, identity.Recipient(), url, s3server.Bucket, s3server.AccessKeyID, s3server.SecretAccessKey)

	cp1, cp2, worker := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current), c.add("w1", roleWorker, current)
	for _, n := range []*node{cp1, cp2} {
		c.must(n.Configure(cloudConfig(n.Name, n.role, clusterToken, c.endpoint)+encryptionStage, sections))
	}
	// The spare has no encryption key, so it can read a Secret only if the backup brings that along.
	spare := c.add("spare", roleControlPlane, current)
	spare.configure(sections)
	c.powerOn(cp1, cp2, worker)
	c.settle(cp1, cp2, worker)
	cp1.waitUploaded()
	cp2.waitUploaded()

	checkConfigMap := cp1.plantData()
	cp1.sh("kubectl create secret generic precious --from-literal=key=hidden; etcdctl get /registry/secrets/default/precious | grep -qa k8s:enc:aescbc")
	revision := cp1.revision()
	checkRestored := func(via *node) {
		t.Helper()
		checkConfigMap(via)
		c.equal("the Secret", string(get[corev1.Secret](via, "/api/v1/namespaces/default/secrets/precious").Data["key"]), "hidden")
		before := revision
		if revision = via.revision(); revision < before+500_000_000 {
			t.Fatalf("etcd's revision went from %d to only %d", before, revision)
		}
	}
	archive := cp1.sh("kairos-kubeadm backup create")
	c.equal("the archive's mode", cp1.sh("stat -c %a "+archive), "600")
	inS3 := filepath.Base(archive) + ".age"
	sealed, err := os.ReadFile(filepath.Join(storage, s3server.Bucket, "site/one", inS3))
	c.must(err)
	c.contains("the copy in S3", string(sealed[:32]), "age-encryption.org/v1")
	cp1.refusesRestore("latest --yes", "has quorum with cp2", "--force")

	c.lab.Logf("all control planes are lost, and a blank machine takes their place")
	c.must(errors.Join(cp1.Wipe(c.ctx), cp2.Wipe(c.ctx)))
	c.powerOn(spare)
	spare.waitStatus(lab.Waiting, "EndpointUnreachable")
	spare.write(identityPath, identity.String())
	spare.write("/run/truncated", string(sealed[:len(sealed)*2/3]))
	c.contains("the list of backups", spare.mustCLI("backup list"), inS3)
	before := spare.sh(restorable)
	spare.refusesRestore("/run/truncated --yes --identity "+identityPath, "damaged or incomplete")
	spare.refusesRestore("latest --yes", "--identity")
	spare.refusesRestore("latest --identity "+identityPath, "--yes")
	c.equal("the node after refused restores", spare.sh(restorable), before)

	out, _ := spare.cli("restore latest --yes --timeout 1ms --identity " + identityPath)
	c.contains("restore", out, inS3, "The service carries on", "(cp1, cp2)")
	spare.cutPowerWhen("the restore is half done", `test -e /etc/kubernetes/pki/ca.key && grep '"restore":' `+stateDir+"/state.json")
	c.powerOn(spare, cp2)
	c.settle(spare, cp2, worker)
	c.checkEtcd(spare, cp2)
	checkRestored(spare)
	checkConfigMap(cp2)
	// The backup itself says that the worker is Ready. Only a new pod shows that it is back.
	web := spare.deploy("first", worker)
	web.pod()
	web.checkReaches(web)

	c.lab.Logf("quorum is lost, and the survivor is restored in place")
	spare.mustCLI("backup create")
	spare.sh("kubectl create configmap too-late")
	c.must(cp2.PowerCut(c.ctx))
	c.contains("restore", spare.mustCLI("restore latest --yes --timeout 8m"), "The cluster is restored", "old data is set aside")
	checkRestored(spare)
	c.equal("what came after the backup", spare.sh("kubectl get configmap too-late --ignore-not-found"), "")
	spare.sh("ls /var/lib/etcd/set-aside-*/snap/db " + stateDir + "/set-aside/*/etc/kubernetes/pki/ca.key; test ! -e " + stateDir + "/restore")
	c.powerOn(cp2)
	c.repaired("RejoinEtcd", 1, spare, cp2)
	c.settle(spare, cp2, worker)
	c.checkEtcd(spare, cp2)

	c.lab.Logf("all control planes are lost again, and the init node founds an empty cluster")
	inS3 = filepath.Base(spare.sh("kairos-kubeadm backup create")) + ".age"
	c.must(errors.Join(spare.Wipe(c.ctx), cp2.Wipe(c.ctx)))
	c.powerOn(cp1)
	c.settle(cp1)
	cp1.waitUploaded()
	cp1.write(identityPath, identity.String())
	cp1.refusesRestore("latest --yes --identity "+identityPath, "2 clusters", inS3)
	cp1.mustCLI("restore " + inS3 + " --yes --timeout 8m --identity " + identityPath)
	c.settle(cp1, worker)
	c.checkEtcd(cp1)
	checkRestored(cp1)
	cp1.deploy("second", worker).pod()

	stop()
	if out, err := cp1.cli("backup create"); err == nil {
		t.Fatalf("a backup was copied to a server that is gone:\n%s", out)
	}
	c.wait("status shows the failed copy", short, func() error {
		status, err := cp1.hasStatus(lab.Converged, "")
		if err == nil && !slices.ContainsFunc(status.Notes, func(note string) bool { return strings.Contains(note, "copy to S3 failed") }) {
			return fmt.Errorf("the notes are %q", status.Notes)
		}
		return err
	})
	cp1.sh("! { journalctl -u kairos-kubeadm; kairos-kubeadm status; } | grep -e " + s3server.SecretAccessKey + " -e AGE-SECRET-KEY")
}

func (n *node) refusesRestore(args string, reasons ...string) {
	n.c.t.Helper()
	out, err := n.cli("restore " + args)
	if err == nil {
		n.c.t.Fatalf("restore %s went ahead:\n%s", args, out)
	}
	n.c.contains("the refusal", out, append(reasons, "nothing was changed")...)
}

func (n *node) waitUploaded() {
	n.c.t.Helper()
	n.c.wait(n.Name+" has copied a backup to S3", short, func() error {
		out, _ := n.try("kairos-kubeadm status -o json")
		var status struct{ Backup struct{ Uploaded bool } }
		if json.Unmarshal([]byte(out), &status) != nil || !status.Backup.Uploaded {
			return fmt.Errorf("its status is %s", out)
		}
		return nil
	})
}

// revision is etcd's, as the API server reports it for a consistent read.
func (n *node) revision() int64 {
	n.c.t.Helper()
	revision, err := strconv.ParseInt(get[corev1.ConfigMapList](n, configMaps).ResourceVersion, 10, 64)
	n.c.must(err)
	return revision
}
