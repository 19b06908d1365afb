package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/retry"
)

// uploadWait is how long a command waits for an upload that is under way.
const uploadWait = 5 * time.Minute

// Create takes a backup now, and copies it to S3 if there is any. If only that fails, the outcome still has the path.
var Create = concern.Command{Name: api.CreateBackup, Fit: fit, Action: CreateBackup, Message: "Taking the backup that was asked for.", Run: create}

func fit(n *concern.Node, _ api.Request) error {
	switch {
	case n.State.Restore != nil:
		return errors.New("a restore is under way; see `kairos-kubeadm status`")
	case !n.Joined() || !n.IsControlPlane():
		return errors.New("run this on a control plane, or name one with --node from a workstation")
	case n.Found.EtcdPod != machine.Yes:
		return errors.New("this cluster's etcd is external; back it up where it runs")
	}
	return nil
}

func create(ctx context.Context, node *concern.Node, r *engine.Request) error {
	n := &facts{Node: node}
	entry, err := n.take(ctx)
	if err != nil {
		return err
	}
	if r.Result(api.Outcome{Changed: true, Text: n.directory().Path(entry.Name)}); n.Config.Backup.S3 == nil {
		return nil
	}
	n.Progress("Copying the backup to S3.")
	upload := func(ctx context.Context) error { return n.upload(ctx, entry) }
	// At once if it can, so that the loop does not begin the same one.
	done, _ := n.uploading().Start(ctx, upload)
	r.Continue(func(ctx context.Context) error {
		err := retry.Until(ctx, uploadWait, time.Second, func(context.Context) (err error) {
			if done == nil {
				done, err = n.uploading().Start(ctx, upload)
			}
			return err
		})
		if done != nil {
			err = <-done
		}
		if err != nil {
			return fmt.Errorf("the backup was taken, but the copy to S3 failed: %w", err)
		}
		return nil
	})
	return nil
}
