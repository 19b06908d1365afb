package nodefiles

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine/linux"
)

const (
	caCert, caKey = paths.PKI + "/ca.crt", paths.PKI + "/ca.key"
	apiServer     = paths.Manifests + "/kube-apiserver.yaml"
	usersPod      = paths.Manifests + "/kube-vip.yaml"
	database      = paths.EtcdData + "/member/snap/db"
)

// tree has the content of files, by their paths on the node.
type tree map[string]string

func nodeWith(t *testing.T, files tree) Files {
	t.Helper()
	f := Files{Disk: linux.Under(t.TempDir()), Layout: Layout{CertificatesDir: paths.PKI, EtcdDir: paths.EtcdData}}
	files.writeTo(t, f)
	return f
}

func (files tree) writeTo(t *testing.T, f Files) {
	t.Helper()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(onDisk(f, name)), 0o755), os.WriteFile(onDisk(f, name), []byte(content), 0o600))
	}
}

func treeOf(t *testing.T, f Files) tree {
	t.Helper()
	files := tree{}
	must(t, filepath.WalkDir(onDisk(f), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, filepath.Clean(onDisk(f)))] = string(content)
		return err
	}))
	return files
}

func wantTree(t *testing.T, f Files, want tree) {
	t.Helper()
	if got := treeOf(t, f); !maps.Equal(got, want) {
		t.Errorf("the node has %q, want %q", got, want)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func keyPair(t *testing.T) (cert, key string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	certDER, certErr := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	must(t, certErr, keyErr)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestTorn(t *testing.T) {
	cert, key := keyPair(t)
	_, otherKey := keyPair(t)
	for _, tt := range []struct {
		name  string
		files tree
		want  []string
	}{
		{"whole", tree{caCert: cert, caKey: key, apiServer: "pod"}, nil},
		{"a certificate alone", tree{caCert: cert}, nil},
		{"a key alone", tree{caKey: key}, []string{caKey}},
		{"halves of two pairs", tree{caCert: cert, caKey: otherKey}, []string{caKey, caCert}},
		{"an empty half spoils both", tree{caCert: "", caKey: key}, []string{caKey, caCert}},
		{"half a service-account pair", tree{paths.PKI + "/sa.key": key}, []string{paths.PKI + "/sa.key"}},
		{"zeros", tree{apiServer: "po\x00\x00"}, []string{apiServer}},
		{"the user's file", tree{usersPod: ""}, nil},
	} {
		f := nodeWith(t, tt.files)
		if got := f.Torn(f.Existing()); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func onDisk(f Files, path ...string) string {
	return f.Disk.Files.(linux.Files).Root + filepath.Join(append([]string{"/"}, path...)...)
}
