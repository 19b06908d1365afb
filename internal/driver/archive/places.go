package archive

import (
	"cmp"
	"context"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
)

// DirectoryOf is where a node with these settings keeps its backups.
func DirectoryOf(disk machine.Disk, settings domain.BackupSettings) Directory {
	return Directory{Disk: disk, Dir: cmp.Or(settings.Directory, paths.StateDir+"/backups")}
}

// Listing is a node's backups, as it tells a workstation. With an Error, some may be missing.
type Listing struct {
	Entries []Entry `json:"entries"`
	Error   string  `json:"error,omitempty"`
}

// Everywhere returns the backups on a node and those in S3, each oldest first. If S3 fails, it still returns the former.
func Everywhere(ctx context.Context, m machine.Machine, config domain.ClusterContext) (local, remote []Entry, err error) {
	if local, err = DirectoryOf(m.Disk, config.Backup).List(); err != nil || config.Backup.S3 == nil {
		return local, nil, err
	}
	storage, err := NewRemote(m.Network, config.Backup, config.Environment())
	if err == nil {
		remote, err = storage.Entries(ctx)
	}
	return local, remote, err
}
