package nodefiles

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kubelet"
)

// EtcdData is the directory that holds etcd's data. Its parent is often a mount point.
func (f Files) EtcdData() string { return filepath.Join(f.Layout.EtcdDir, "member") }

// SetAside moves files out of kubeadm's way, into a new directory in the state
// directory. etcd's data, if asked for, is renamed where it is, which needs no space.
func (f Files) SetAside(names []string, etcdData bool) error {
	stamp := asideStamp()
	if etcdData && f.Layout.EtcdDir != "" && f.exists(f.EtcdData()) {
		if err := f.Disk.Move(f.EtcdData(), filepath.Join(f.Layout.EtcdDir, "set-aside-"+stamp)); err != nil {
			return err
		}
	}
	for _, name := range slices.Backward(names) {
		if err := f.copyAside(name, stamp); err != nil {
			return err
		}
		if err := f.Disk.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

func asideStamp() string { return time.Now().UTC().Format("20060102-150405.000") }

func (f Files) copyAside(name, stamp string) error {
	if err := f.Disk.Copy(name, filepath.Join(paths.SetAside, stamp, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RebuildDir is where new data for etcd is made from the node's own, on the same disk.
func (f Files) RebuildDir() string { return filepath.Join(f.Layout.EtcdDir, "rebuilding") }

// KubeletKeys lists the kubelet's own certificates and keys.
func (f Files) KubeletKeys() []string {
	entries, err := f.Disk.ReadDir(paths.KubeletPKI)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// The one that makes a machine count as having served.
		return []string{paths.KubeletClientCert}
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, filepath.Join(paths.KubeletPKI, entry.Name()))
		}
	}
	return names
}

// kubeletState is what the kubelet keeps for its pods. Whatever else is in its directory is the user's or a plugin's.
var kubeletState = append([]string{"pods", "pki", "pod-resources", "checkpoints"}, kubelet.Checkpoints...)

// Delete removes the node's membership and data for good. No pod may be running.
func (f Files) Delete(given []string) error {
	if err := f.unmountVolumes(); err != nil {
		return err
	}
	doomed := append(f.Own(given), domain.HardeningDir, paths.KubeadmBackups, paths.Checkpoint, paths.Spares, paths.KeptKubelets, paths.SetAside, paths.Snapshots, paths.StateDir+"/restore", paths.FlannelCNI)
	for _, name := range kubeletState {
		doomed = append(doomed, filepath.Join(paths.Kubelet, name))
	}
	if f.Layout.EtcdDir != "" {
		aside := f.Disk.Glob(filepath.Join(f.Layout.EtcdDir, "set-aside-*"))
		doomed = append(append(doomed, aside...), f.EtcdData(), f.EtcdData()+".restoring", f.RebuildDir())
	}
	var failures error
	for _, path := range doomed {
		failures = errors.Join(failures, f.Disk.Remove(path))
	}
	return failures
}

// unmountVolumes must succeed before anything is deleted, or a persistent volume's content would go too.
func (f Files) unmountVolumes() error {
	dir, err := f.Disk.Resolve(paths.Kubelet)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for {
		mounts, err := f.Disk.Mounts()
		mounts = slices.DeleteFunc(mounts, func(point string) bool {
			return !strings.HasPrefix(point+"/", dir+"/pods/") && !strings.HasPrefix(point+"/", dir+"/plugins/")
		})
		if err != nil || len(mounts) == 0 {
			return err
		}
		// One at a time, since unmounting one may take its peers along.
		last := mounts[len(mounts)-1]
		if err := f.Disk.Unmount(last); err != nil {
			return fmt.Errorf("unmount %s, so nothing was deleted: %w", last, err)
		}
	}
}
