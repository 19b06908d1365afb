// Package nodefiles keeps, moves and deletes the files that kubeadm makes on a node.
// It knows them by name, so the user's files beside them are never touched.
package nodefiles

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
)

// keyPairs has the CAs first, so that they are set aside last: kubeadm cannot go on from a certificate whose CA is gone.
var keyPairs = func() []string {
	names := []string{"ca", "front-proxy-ca", "etcd/ca"}
	for _, leaf := range Leaves {
		names = append(names, leaf.Name)
	}
	return names
}()

// Leaves are a control plane's other key pairs, each with the CA that signs it.
var Leaves = []struct{ Name, CA string }{
	{"apiserver", "ca"}, {"apiserver-kubelet-client", "ca"}, {"apiserver-etcd-client", "etcd/ca"}, {"front-proxy-client", "front-proxy-ca"},
	{"etcd/server", "etcd/ca"}, {"etcd/peer", "etcd/ca"}, {"etcd/healthcheck-client", "etcd/ca"},
}

// Kubeconfigs are those that kubeadm may have made.
var Kubeconfigs = []string{
	paths.AdminKubeconfig, paths.SuperAdminKubeconfig, paths.ManagerKubeconfig, paths.SchedulerKubeconfig, paths.KubeletKubeconfig, paths.BootstrapKubeconfig,
}

// Layout is where a node keeps what cannot be made again.
type Layout struct {
	CertificatesDir string `json:"certificatesDir"`
	// EtcdDir is empty where there is no local etcd.
	EtcdDir string `json:"etcdDir,omitempty"`
}

// Files are one node's.
type Files struct {
	Disk   machine.Disk
	Layout Layout
}

// names is in the order in which to put files back: manifests last, when all that they need is there.
func (f Files) names() []string {
	pki := f.Layout.CertificatesDir
	names := []string{filepath.Join(pki, "sa.key"), filepath.Join(pki, "sa.pub")}
	for _, pair := range keyPairs {
		names = append(names, filepath.Join(pki, pair+".key"), filepath.Join(pki, pair+".crt"))
	}
	names = append(names, Kubeconfigs...)
	names = append(names, paths.KubeletConfig, paths.KubeletInstance, paths.KubeletFlags)
	for _, component := range part.StaticPods {
		names = append(names, staticpod.Path(paths.Manifests, component))
	}
	return names
}

// Present lists the files that are there, and fails if that is not known of one.
func (f Files) Present() (names []string, failures error) {
	for _, name := range f.names() {
		if _, err := f.Disk.Lstat(name); err == nil {
			names = append(names, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return names, failures
}

// Existing lists the files that are there, or may be.
func (f Files) Existing() []string {
	return slices.DeleteFunc(f.names(), func(name string) bool { return !f.exists(name) })
}

// Own lists the files that are there and were not given by the user.
func (f Files) Own(given []string) []string {
	return slices.DeleteFunc(f.Existing(), func(name string) bool { return slices.Contains(given, name) })
}

func (f Files) exists(name string) bool {
	_, err := f.Disk.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// Torn lists those of names that a power cut has damaged: empty, filled with
// zeros, or a key and a certificate that do not go together.
func (f Files) Torn(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !f.torn(name) })
}

func blank(data []byte) bool { return len(data) == 0 || bytes.IndexByte(data, 0) >= 0 }

func (f Files) torn(name string) bool {
	data, err := f.Disk.ReadFile(name)
	if err != nil {
		// A file that cannot be read is not known to be damaged.
		return false
	}
	if blank(data) {
		return true
	}
	ext := filepath.Ext(name)
	base := strings.TrimSuffix(name, ext)
	isAccountKey, isKey := filepath.Base(base) == "sa", ext == ".key"
	if !isAccountKey && !isKey && ext != ".crt" {
		return false
	}
	partner := base + ".key"
	if isKey && isAccountKey {
		partner = base + ".pub"
	} else if isKey {
		partner = base + ".crt"
	}
	other, err := f.Disk.ReadFile(partner)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// A certificate alone is fine: that is a worker's CA, or an external one.
		return isKey || isAccountKey
	case err != nil:
		return false
	case isAccountKey:
		return len(other) == 0
	case isKey:
		data, other = other, data
	}
	_, err = tls.X509KeyPair(data, other)
	return err != nil
}
