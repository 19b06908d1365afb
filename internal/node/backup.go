package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

const (
	defaultBackups = paths.StateDir + "/backups"

	takeTask   = archive.Task(paths.Run + "/backup")
	uploadTask = archive.Task(paths.Run + "/backup-upload")
	// glance outlasts another process's look at a task.
	glance = time.Second
	// uploadLimit ends an upload that creeps, so that a newer backup gets its turn.
	uploadLimit = 12 * time.Hour
)

func (s *Node) backupDirectory(config domain.ClusterContext) archive.Directory {
	return archive.Directory{Disk: s.machine.Disk, Dir: cmp.Or(config.Backup.Directory, defaultBackups)}
}

func (s *step) observeBackups(ctx context.Context) {
	if s.Disk.ControlPlane != machine.Yes || s.Disk.EtcdPod != machine.Yes {
		return
	}
	wanted := s.config.Backup
	// A directory that cannot be read makes a backup due, whose failure then says why.
	entries, _ := s.backupDirectory(s.config).List()
	// Without the cluster, the last one's backups are the best guess. They are then only shown.
	known := s.Member.APIError == "" && s.withOwnAPI(func(client *kube.Client) error {
		id, err := client.ClusterID(ctx)
		if err == nil {
			entries = archive.Of(entries, s.name(), id)
		}
		return err
	}) == nil
	b := plan.Backups{Applies: true, Scheduled: !wanted.Disabled, WantsUpload: wanted.S3 != nil, Due: known}
	b.Take, b.Upload = s.observeTask(takeTask), s.observeTask(uploadTask)
	if len(entries) > 0 {
		newest := entries[len(entries)-1]
		b.Newest, b.Created = newest.Name, newest.Created
		b.Due = known && (s.State.Member.BackupOwed || newest.Due(time.Now(), wanted.Every()))
		b.Uploaded = b.WantsUpload && s.backupDirectory(s.config).Uploaded(newest, wanted)
	}
	b.Due = b.Due && b.Scheduled && s.checkStaticPod(ctx, part.Etcd) == nil
	s.Backups = b
}

func (s *step) observeTask(task archive.Task) plan.BackupWork {
	failure := task.Failure(s.machine.Disk)
	// A new cloud-config may have removed the cause.
	mended := s.ConfigRead().After(failure.At) && !s.ConfigRead().After(time.Now())
	return plan.BackupWork{Running: task.Running(s.machine.Disk), Error: failure.Error, Paused: failure.Paused(time.Now()) && !mended}
}

// takeBackup reports a failure through the next facts, so that it does not keep the node from converging.
func (s *step) takeBackup(ctx context.Context) error {
	release, err := takeTask.Claim(ctx, s.machine.Disk, glance)
	if err != nil {
		return err
	}
	defer release()
	entry, err := s.writeBackup(ctx)
	if err == nil && s.State.Member.BackupOwed {
		err = s.remember(func(stored *state.State) { stored.Member.BackupOwed = false })
	}
	if err != nil {
		s.log.Errorf("The backup failed: %v", err)
	} else {
		s.log.Infof("Took the backup %s.", entry.Name)
	}
	return takeTask.Record(s.machine.Disk, err)
}

// uploadBackup returns at once, since a slow link must not hold up the loop.
func (s *step) uploadBackup(ctx context.Context) error {
	entries, err := s.backupDirectory(s.config).List()
	i := slices.IndexFunc(entries, func(e archive.Entry) bool { return e.Name == s.Backups.Newest })
	if i < 0 {
		return err
	}
	release, err := uploadTask.Claim(ctx, s.machine.Disk, glance)
	if err != nil {
		return err
	}
	go func() {
		defer release()
		err := s.upload(ctx, s.config, entries[i])
		if ctx.Err() != nil {
			return
		}
		if err := errors.Join(err, uploadTask.Record(s.machine.Disk, err)); err != nil {
			s.log.Errorf("The copy to S3 failed: %v", err)
		} else {
			s.log.Infof("Copied %s to S3.", entries[i].Name)
		}
	}()
	return nil
}

func (s *Node) upload(ctx context.Context, config domain.ClusterContext, entry archive.Entry) error {
	ctx, cancel := context.WithTimeout(ctx, uploadLimit)
	defer cancel()
	remote, err := archive.NewRemote(s.machine.Network, config.Backup, config.Environment())
	if err != nil {
		return err
	}
	if err := remote.Upload(ctx, s.backupDirectory(config), entry); err != nil {
		return err
	}
	if err := remote.Prune(ctx, entry); err != nil {
		return fmt.Errorf("the backup is there, but older ones could not be deleted: %w", err)
	}
	return nil
}

func (s *step) writeBackup(ctx context.Context) (entry archive.Entry, err error) {
	database, err := s.machine.Disk.Stat(filepath.Join(s.files().EtcdData(), "snap/db"))
	if err != nil {
		return entry, err
	}
	err = s.withAdmin(func(admin access) error {
		v, err := admin.view(ctx)
		if err != nil {
			return fmt.Errorf("the cluster cannot be read: %w", err)
		}
		// A member that is cut off would hand out old data without complaint.
		if !slices.ContainsFunc(v.members, func(m etcd.Member) bool { return s.isOwn(m) && m.Healthy }) {
			return errors.New("this node's etcd member is not in touch with a quorum")
		}
		manifest, err := s.describeCluster(ctx, admin.client, v.planes)
		if err != nil {
			return err
		}
		entry, err = s.backupDirectory(s.config).Take(archive.Job{
			Manifest: manifest, Files: s.filesToBackUp(), Keep: s.config.Backup.Kept(),
			SnapshotSize: database.Size(), Snapshot: func(path string) error { return v.etcd.Snapshot(ctx, path) },
		})
		return err
	})
	return entry, err
}

func (s *step) describeCluster(ctx context.Context, client *kube.Client, planes []kube.ControlPlane) (m archive.Manifest, err error) {
	m = archive.Manifest{Created: time.Now().UTC().Truncate(time.Second), Node: s.name(), ControlPlanes: map[string]string{}}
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
	if m.Version = kube.VersionIn(m.Cluster); m.Version.Before(s.Disk.NewestManifest) {
		m.Version = s.Disk.NewestManifest
	}
	for _, plane := range planes {
		m.ControlPlanes[plane.Name] = plane.APIAddress
	}
	return m, nil
}

// filesToBackUp leaves out what kubeadm can make again.
func (s *step) filesToBackUp() []archive.Source {
	files := s.files()
	var sources []archive.Source
	for _, key := range archive.SharedKeys {
		// An external CA's key is not here.
		if path := filepath.Join(files.Layout.CertificatesDir, key); s.machine.Disk.Exists(path) != machine.No {
			sources = append(sources, archive.Source{Member: archive.KeysFolder + key, Path: path})
		}
	}
	var others []string
	for _, path := range s.config.Backup.ExtraFiles {
		others = append(others, filepath.Clean(path))
	}
	for _, component := range part.StaticPods {
		if pod, err := staticpod.Read(s.machine.Disk, paths.Manifests, component); err == nil {
			others = append(others, archive.NamedFiles(s.machine.Disk, pod.Spec)...)
		}
	}
	kubeadms := files.Existing()
	for _, path := range domain.Distinct(others) {
		if !slices.Contains(kubeadms, path) {
			sources = append(sources, archive.Source{Member: archive.FileMember(path), Path: path})
		}
	}
	return sources
}

// CreateBackup takes a backup now, beside the service, and copies it to S3 if there is any. If only that fails, it still returns the path.
func (n *Node) CreateBackup(ctx context.Context) (path string, err error) {
	s := n.look(ctx, n.ReadDesired())
	switch {
	case s.State.Restore != nil:
		return "", errors.New("a restore is under way; see `kairos-kubeadm status`")
	case !s.Joined() || s.Disk.ControlPlane != machine.Yes:
		return "", errors.New("run this on a control plane")
	case s.Disk.EtcdPod != machine.Yes:
		return "", errors.New("this cluster's etcd is external; back it up where it runs")
	}
	release, err := takeTask.Claim(ctx, s.machine.Disk, turnLimit)
	if err != nil {
		return "", err
	}
	// Held during the upload too, so that the service does not begin the same one.
	defer release()
	entry, err := s.writeBackup(ctx)
	if ctx.Err() == nil {
		err = errors.Join(err, takeTask.Record(s.machine.Disk, err))
	}
	if err != nil {
		return "", err
	}
	path = s.backupDirectory(s.config).Path(entry.Name)
	if s.config.Backup.S3 == nil {
		return path, nil
	}
	s.progress("Copying the backup to S3.")
	releaseUpload, err := uploadTask.Claim(ctx, s.machine.Disk, turnLimit)
	if err == nil {
		defer releaseUpload()
		if err = s.upload(ctx, s.config, entry); ctx.Err() == nil {
			err = errors.Join(err, uploadTask.Record(s.machine.Disk, err))
		}
	}
	if err != nil {
		return path, fmt.Errorf("the backup was taken, but the copy to S3 failed: %w", err)
	}
	return path, nil
}

// ListBackups returns those on this node and those in S3, each oldest first. If S3 fails, it still returns the former.
func (n *Node) ListBackups(ctx context.Context) (local, remote []archive.Entry, err error) {
	return n.listBackups(ctx, n.lookForRestore(ctx).config)
}

func (s *Node) listBackups(ctx context.Context, config domain.ClusterContext) (local, remote []archive.Entry, err error) {
	if local, err = s.backupDirectory(config).List(); err != nil || config.Backup.S3 == nil {
		return local, nil, err
	}
	storage, err := archive.NewRemote(s.machine.Network, config.Backup, config.Environment())
	if err == nil {
		remote, err = storage.Entries(ctx)
	}
	return local, remote, err
}
