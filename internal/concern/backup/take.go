package backup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// takeBackup reports a failure through the next facts, so that it does not keep the node from converging.
func (n *facts) takeBackup(ctx context.Context) error {
	if entry, err := n.take(ctx); err != nil {
		n.Log.Errorf("The backup failed: %v", err)
	} else {
		n.Log.Infof("Took the backup %s.", entry.Name)
	}
	return nil
}

func (n *facts) take(ctx context.Context) (entry archive.Entry, err error) {
	done, err := n.taking().Start(ctx, func(ctx context.Context) (err error) {
		if entry, err = n.writeBackup(ctx); err != nil {
			return err
		}
		if member := n.State.Member; member == nil || !member.BackupOwed {
			return nil
		}
		return n.Remember(func(stored *state.Node) { stored.Member.BackupOwed = false })
	})
	if err == nil {
		err = <-done
	}
	return entry, err
}

func (n *facts) writeBackup(ctx context.Context) (entry archive.Entry, err error) {
	database, err := n.Disk.Stat(filepath.Join(n.Files().EtcdData(), "snap/db"))
	if err != nil {
		return entry, err
	}
	err = n.WithAdmin(func(admin concern.Admin) error {
		v, err := admin.View(ctx)
		if err != nil {
			return fmt.Errorf("the cluster cannot be read: %w", err)
		}
		// A member that is cut off would hand out old data without complaint.
		if !slices.ContainsFunc(v.Members, func(m etcd.Member) bool { return n.IsOwn(m) && m.Healthy }) {
			return errors.New("this node's etcd member is not in touch with a quorum")
		}
		manifest, err := n.describeCluster(ctx, admin.Client, v.Planes)
		if err != nil {
			return err
		}
		entry, err = n.directory().Take(archive.Job{
			Manifest: manifest, Files: n.filesToBackUp(), Keep: n.Config.Backup.Kept(),
			SnapshotSize: database.Size(), Snapshot: func(path string) error { return v.Etcd.Snapshot(ctx, path) },
		})
		return err
	})
	return entry, err
}

func (n *facts) describeCluster(ctx context.Context, client *kube.Client, planes []kube.ControlPlane) (m archive.Manifest, err error) {
	m = archive.Manifest{Created: time.Now().UTC().Truncate(time.Second), Node: n.Name(), ControlPlanes: map[string]string{}}
	if m.ClusterID, err = client.ClusterID(ctx); err != nil {
		return m, err
	}
	if m.Cluster, err = client.ClusterConfiguration(ctx); err != nil {
		return m, err
	}
	if m.Kubelet, err = client.KubeletConfiguration(ctx); err != nil {
		return m, err
	}
	// In mid-upgrade, the newer version may already have written to etcd.
	if m.Version = kube.VersionIn(m.Cluster); m.Version.Before(n.Found.NewestManifest) {
		m.Version = n.Found.NewestManifest
	}
	for _, plane := range planes {
		m.ControlPlanes[plane.Name] = plane.APIAddress
	}
	return m, nil
}

// filesToBackUp leaves out what kubeadm can make again.
func (n *facts) filesToBackUp() []archive.Source {
	files := n.Files()
	var sources []archive.Source
	for _, key := range archive.SharedKeys {
		path := files.InPKI(key)
		if key == "ca.crt" && len(n.Found.CAHashes) > 1 && n.Disk.Exists(files.SigningCA()) == machine.Yes {
			// A restored controller manager would not start with both CAs of a rotation.
			path = files.SigningCA()
		}
		// An external CA's key is not here.
		if n.Disk.Exists(path) != machine.No {
			sources = append(sources, archive.Source{Member: archive.KeysFolder + key, Path: path})
		}
	}
	var others []string
	for _, path := range n.Config.Backup.ExtraFiles {
		others = append(others, filepath.Clean(path))
	}
	for _, component := range part.StaticPods {
		if pod, err := n.Manifest(component); err == nil {
			others = append(others, archive.NamedFiles(n.Disk, pod.Spec)...)
		}
	}
	kubeadms := append(files.Existing(), files.SigningCA())
	for _, path := range domain.Distinct(others) {
		if !slices.Contains(kubeadms, path) {
			sources = append(sources, archive.Source{Member: archive.FileMember(path), Path: path})
		}
	}
	return sources
}
