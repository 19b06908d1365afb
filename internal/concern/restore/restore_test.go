package restore

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/utils/atomicfile"
)

func plantFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		if err := atomicfile.Write(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestInstallEtcdDataResumes(t *testing.T) {
	dir := t.TempDir()
	plantFiles(t, dir, map[string]string{"source/snap/db": "restored", "source/wal/0.wal": "log", "etcd/member.restoring/wal/torn.wal": ""})
	install := func(want string) {
		t.Helper()
		if err := here.installEtcdData(dir+"/source", dir+"/etcd/member"); err != nil {
			t.Fatal(err)
		}
		files, _ := filepath.Glob(dir + "/etcd/*/*/*")
		if got, _ := os.ReadFile(dir + "/etcd/member/snap/db"); string(got) != want || len(files) != 2 {
			t.Fatalf("the database holds %q, among %q", got, files)
		}
	}
	install("restored")
	plantFiles(t, dir, map[string]string{"etcd/member/snap/db": "served since"})
	install("served since")
}

func TestAnExternalCAsCertificatesMustBeInPlace(t *testing.T) {
	unpacked, certificates := t.TempDir(), t.TempDir()
	plantFiles(t, unpacked, map[string]string{"pki/ca.crt": "external"})
	manifest := archive.Manifest{Cluster: domain.Document{"certificatesDir": certificates}, Members: []archive.Member{{Name: "pki/ca.crt"}}}
	if _, err := here.externalCertificates(unpacked, manifest); err == nil {
		t.Error("a blank node was accepted")
	}
	plantFiles(t, certificates, map[string]string{"ca.crt": "another", "apiserver.crt": "issued"})
	if _, err := here.externalCertificates(unpacked, manifest); err == nil {
		t.Error("another CA was accepted")
	}
	plantFiles(t, certificates, map[string]string{"ca.crt": "external"})
	if kept, err := here.externalCertificates(unpacked, manifest); err != nil || !slices.Contains(kept, certificates+"/apiserver.crt") {
		t.Errorf("got %q, %v", kept, err)
	}
}

var here = &facts{Node: &concern.Node{Machine: linux.Machine}}
