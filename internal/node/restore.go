package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"time"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

const (
	restoreTask = archive.Task(paths.Run + "/restore")
	// restoreWork has a directory for each unpacked backup.
	restoreWork = paths.StateDir + "/restore"
	// restoredEtcd is etcd's data directory in one of those.
	restoredEtcd = "data"
	// etcdLogSize covers the log files that etcd reserves.
	etcdLogSize = 128 << 20

	// LatestBackup stands for the newest backup on the node or in S3.
	LatestBackup = "latest"
)

// RestoreRequest is what the operator asks for.
type RestoreRequest struct {
	// Backup is a path, a name from the list of backups, or LatestBackup.
	Backup string
	// Identity is an age key file's content, or nil.
	Identity io.Reader
	// Force goes on although other control planes serve.
	Force bool
	// Confirm is asked once every check has passed.
	Confirm func(RestorePreview) bool
}

// RestorePreview is what a restore is about to do.
type RestorePreview struct {
	Source   string
	Manifest archive.Manifest
	// Node is the name that this machine will have.
	Node string
	// Replaces says that the machine holds a control plane's data now.
	Replaces bool
	// Files are written beside kubeadm's.
	Files    []string
	Warnings []string
}

// lookForRestore goes by the node's file even where the present cluster could not take it.
func (n *Node) lookForRestore(ctx context.Context) *step {
	desired := n.ReadDesired()
	s := n.look(ctx, desired)
	s.config = *cmp.Or(desired.Cluster, &s.config)
	return s
}

// BeginRestore verifies a backup and hands it to the service, which finishes
// the restore even across a reboot. Unless begun, the node is as it was.
func (n *Node) BeginRestore(ctx context.Context, request RestoreRequest) (preview RestorePreview, begun bool, err error) {
	release, err := restoreTask.Claim(ctx, n.machine.Disk, glance)
	if err != nil {
		return preview, false, err
	}
	defer release()
	s := n.lookForRestore(ctx)
	if err := s.checkFitForRestore(); err != nil {
		return preview, false, err
	}
	// Whatever no recorded restore needs is the remains of an interrupted or refused one, and holds keys.
	s.dropUnusedRestores()
	defer s.dropUnusedRestores()

	restore := &state.Restore{Stage: state.RestoreSetAside, Directory: filepath.Join(restoreWork, rand.Text()), Config: s.config, Version: s.Version}
	if preview, err = s.unpackBackup(ctx, request, restore.Directory); err != nil {
		return preview, false, err
	}
	if err := s.fitRestore(restore, &preview); err != nil {
		return preview, false, err
	}
	if rivals := s.rivals(ctx, preview.Manifest); len(rivals) > 0 && !request.Force {
		return preview, false, fmt.Errorf("%s, so a restore would leave two clusters. Reset or switch off the other control planes first, or add --force",
			strings.Join(rivals, ", and "))
	} else if len(rivals) > 0 {
		preview.Warnings = append(preview.Warnings, strings.Join(rivals, ", and ")+"; they serve the old data until they are reset")
	}
	if !request.Confirm(preview) {
		return preview, false, errors.New("it was not confirmed; answer yes, or add --yes")
	}
	err = n.claims().forCommand(ctx, func() error {
		// Seen afresh, since the service has been at work meanwhile.
		s = n.lookForRestore(ctx)
		if err := s.checkFitForRestore(); err != nil {
			return err
		}
		if err := s.restoreSnapshot(ctx, restore, time.Since(preview.Manifest.Created)); err != nil {
			return err
		}
		restore.Former, restore.ClusterID = s.files().Layout, preview.Manifest.ClusterID
		restore.GivenUp = s.State.GivenUpBy(restore.ClusterID)
		if err := s.remember(func(stored *state.State) {
			*stored = state.State{Restore: restore, Archives: stored.Archives, Given: stored.Given, SandboxImage: stored.SandboxImage}
		}); err != nil {
			return err
		}
		begun = true
		return s.machine.Disk.Remove(paths.ResetHold)
	})
	return preview, begun, err
}

func (s *Node) dropUnusedRestores() {
	stored, err := state.File.Load(s.machine.Disk)
	if err != nil {
		return
	}
	if stored.Restore == nil {
		_ = s.machine.Disk.Remove(restoreWork)
		return
	}
	all := s.machine.Disk.Glob(restoreWork + "/*")
	for _, dir := range all {
		if dir != stored.Restore.Directory {
			_ = s.machine.Disk.Remove(dir)
		}
	}
}

// unpackBackup refuses what it can by the manifest alone, before a long download.
func (s *step) unpackBackup(ctx context.Context, request RestoreRequest, dir string) (preview RestorePreview, err error) {
	source, name, err := s.openBackup(ctx, request.Backup)
	if err != nil {
		return preview, err
	}
	defer func() { _ = source.Close() }()
	s.progress("Verifying " + name + ".")
	opened, err := archive.Open(source, request.Identity)
	if err != nil {
		return preview, err
	}
	preview = RestorePreview{Source: name, Manifest: opened.Manifest, Replaces: s.holdsData()}
	if err := opened.Fits(s.Version, s.config.Endpoint); err != nil {
		return preview, err
	}
	// etcd's data exists twice at a time: as the snapshot and restored, then restored and in its place.
	need := opened.Size() + etcdLogSize
	if err := cmp.Or(archive.CheckFits(s.machine.Disk, dir, 2*need), archive.CheckFits(s.machine.Disk, layoutIn(opened.Cluster).EtcdDir, need)); err != nil {
		return preview, err
	}
	if err := s.machine.Disk.MakeDirs(dir, 0o700); err != nil {
		return preview, err
	}
	if err := opened.Unpack(s.machine.Disk, dir); err != nil {
		return preview, err
	}
	return preview, etcd.Verify(s.machine.Disk, filepath.Join(dir, archive.SnapshotMember))
}

func (s *step) openBackup(ctx context.Context, name string) (content io.ReadCloser, source string, err error) {
	directory := s.backupDirectory(s.config)
	if name == LatestBackup {
		local, remote, err := s.listBackups(ctx, s.config)
		if err != nil {
			return nil, "", fmt.Errorf("the latest backup is not known, because %w. Or name one that `kairos-kubeadm backup list` shows", err)
		}
		latest, err := archive.Latest(local, remote)
		if err != nil {
			return nil, "", err
		}
		name = latest.Name
	}
	bare := !strings.Contains(name, "/")
	if bare && s.machine.Disk.Exists(directory.Path(name)) == machine.Yes {
		name = directory.Path(name)
	} else if bare && s.machine.Disk.Exists(name) == machine.No && s.config.Backup.S3 != nil {
		remote, err := archive.NewRemote(s.machine.Network, s.config.Backup, s.config.Environment())
		if err == nil {
			content, err = remote.Get(ctx, name)
		}
		return content, name + " in S3", err
	}
	if content, err = s.machine.Disk.Open(name); err != nil {
		return nil, "", fmt.Errorf("%w; `kairos-kubeadm backup list` shows the backups", err)
	}
	return content, name, nil
}

// restoreSnapshot has the cluster's own etcd image turn the snapshot into a member's data, still among the unpacked files.
func (s *step) restoreSnapshot(ctx context.Context, restore *state.Restore, age time.Duration) error {
	image, err := s.etcdImage(ctx, restore)
	if err != nil {
		return err
	}
	s.progress("Preparing etcd's data with " + image + ".")
	var tool string
	var failures error
	for _, tool = range etcd.RestoreTools {
		err = s.runtime().Run(ctx, image, restore.Directory, tool, "version")
		if failures = errors.Join(failures, err); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("%s runs neither of %s: %w", image, strings.Join(etcd.RestoreTools, " and "), failures)
	}
	address, _, _ := net.SplitHostPort(restore.APIAddress)
	job := etcd.Restore{
		Snapshot: filepath.Join(restore.Directory, archive.SnapshotMember), DataDir: filepath.Join(restore.Directory, restoredEtcd),
		Name: restore.Node, PeerURL: "https://" + net.JoinHostPort(address, fmt.Sprint(etcdPeerPort)), Token: filepath.Base(restore.Directory), Age: age,
	}
	if err := s.runtime().Run(ctx, image, restore.Directory, tool, job.Args()...); err != nil {
		return err
	}
	return cmp.Or(s.machine.Disk.SyncTree(job.DataDir), s.machine.Disk.Remove(job.Snapshot))
}

// etcdImage also sees to it that the runtime has the API server's image, while there is still a way back.
func (s *step) etcdImage(ctx context.Context, restore *state.Restore) (string, error) {
	if err := s.startRuntime(ctx); err != nil {
		return "", err
	}
	if s.observeRuntime(ctx); len(s.PendingArchives) > 0 {
		if err := s.startImports(ctx, s.PendingArchives)(); err != nil {
			return "", err
		}
	}
	documents, err := s.restoreDocuments(restore)
	if err != nil {
		return "", err
	}
	var found string
	for _, component := range []part.Name{part.APIServer, part.Etcd} {
		image, err := s.kubeadm().ImageOf(ctx, documents, component)
		if err != nil || image == "" {
			return "", cmp.Or(err, fmt.Errorf("kubeadm names no %s image for the backup's settings", component))
		}
		if found, err = s.ensureImage(ctx, image, documents); err != nil {
			return "", err
		}
	}
	return found, nil
}

// ensureImage returns the runtime's name for image.
func (s *step) ensureImage(ctx context.Context, image string, documents render.Documents) (string, error) {
	found, err := s.runtime().Find(ctx, image)
	if found != "" || err != nil {
		return found, err
	}
	s.progress("Pulling the control plane's images.")
	if err := s.kubeadm().RunWith(ctx, documents, "config", "images", "pull"); err != nil {
		return "", fmt.Errorf("this node lacks %s and cannot pull it: %w", image, err)
	}
	found, err = s.runtime().Find(ctx, image)
	return cmp.Or(found, image), err
}
