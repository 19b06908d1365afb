package backup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/internal/driver/archive"
)

// uploadLimit ends an upload that creeps, so that a newer backup gets its turn.
const uploadLimit = 12 * time.Hour

// uploadBackup returns at once, since a slow link must not hold up the loop.
func (n *facts) uploadBackup(ctx context.Context) error {
	entries, err := n.directory().List()
	if i := slices.IndexFunc(entries, func(e archive.Entry) bool { return e.Name == n.Backups.Newest }); i >= 0 {
		_, err = n.uploading().Start(ctx, func(ctx context.Context) error {
			err := n.upload(ctx, entries[i])
			if err == nil {
				n.Log.Infof("Copied %s to S3.", entries[i].Name)
			} else if ctx.Err() == nil {
				n.Log.Errorf("The copy to S3 failed: %v", err)
			}
			return err
		})
	}
	return err
}

func (n *facts) upload(ctx context.Context, entry archive.Entry) error {
	ctx, cancel := context.WithTimeout(ctx, uploadLimit)
	defer cancel()
	remote, err := archive.NewRemote(n.Network, n.Config.Backup, n.Config.Environment())
	if err != nil {
		return err
	}
	if err := remote.Upload(ctx, n.directory(), entry); err != nil {
		return err
	}
	if err := remote.Prune(ctx, entry); err != nil {
		return fmt.Errorf("the backup is there, but older ones could not be deleted: %w", err)
	}
	return nil
}
