// Package oldprovider knows what provider-kubeadm leaves on a node and expects to find there.
package oldprovider

import (
	"errors"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
)

const versionFile = "/opt/sentinel_kubeadmversion"

// markers has those of every role: without the one for its role the old
// provider resets the node, and a fallback may come with another cloud-config.
var markers = []string{"/opt/kubeadm.init", "/opt/post-kubeadm.init", "/opt/kubeadm.join"}

// Files are the old provider's, under its cluster_root_path.
type Files struct {
	Disk machine.Disk
	Root paths.Root
}

// Version is the one that the version file names, or zero.
func (f Files) Version() domain.Version {
	data := f.Disk.Content(f.Root.Join(versionFile))
	version, _ := domain.ParseVersion(strings.TrimSpace(string(data)))
	return version
}

// Current reports whether the old provider would see a finished node of this version.
func (f Files) Current(version domain.Version) bool {
	for _, marker := range markers {
		if _, err := f.Disk.Stat(f.Root.Join(marker)); err != nil {
			return false
		}
	}
	return f.Version() == version
}

// Write makes the markers Current.
func (f Files) Write(version domain.Version) error {
	for _, marker := range markers {
		if err := f.Disk.Write(f.Root.Join(marker), nil, 0o644); err != nil {
			return err
		}
	}
	return f.Disk.Write(f.Root.Join(versionFile), []byte(version.String()+"\n"), 0o644)
}

// Remove deletes the markers, and the kubeadm files that hold the cluster's secrets.
func (f Files) Remove() error {
	err := errors.Join(f.Disk.Remove(f.Root.Join(versionFile)), f.Disk.Remove(f.Root.Join("/opt/kubeadm/kubeadm.yaml")))
	for _, marker := range markers {
		err = errors.Join(err, f.Disk.Remove(f.Root.Join(marker)))
	}
	return err
}

// ContainerdRoot is the old provider's directory of images, or "" if the node has none there.
func (f Files) ContainerdRoot() string {
	// The directory alone proves nothing, since any containerd makes it for plugins.
	if _, err := f.Disk.Stat(f.Root.Join("/opt/containerd/io.containerd.metadata.v1.bolt/meta.db")); err != nil {
		return ""
	}
	return f.Root.Join("/opt/containerd")
}

// Kubelets are the persistent places where the old provider may have left its kubelet.
func (f Files) Kubelets() []string {
	return []string{"/usr/local/bin/kubelet", f.Root.Join("/opt/kubeadm/bin/kubelet")}
}
