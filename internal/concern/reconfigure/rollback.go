package reconfigure

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/refusal"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// reject notes the failure first, so that a power cut during the rollback does not bring the settings back.
func (n *facts) reject(ctx context.Context, cause error) error {
	n.Log.Errorf("Rolling back: %v", cause)
	n.Progress("Rolling back, because the new settings did not work.")
	review, mayPass, trials := n.review, refusal.In(cause) == "", 0
	if err := n.Remember(func(stored *state.Node) {
		member := stored.Member
		rejection := &state.Rejection{Outcome: review.Fingerprint(), Error: cause.Error()}
		if file := fingerprint.Of(review.File); member.Cluster != nil && file != fingerprint.Of(*member.Cluster) {
			rejection.File = file
		} else if member.Rejected != nil {
			rejection.File = member.Rejected.File
		}
		if member.Rejected != nil && member.Rejected.Outcome == rejection.Outcome {
			trials = member.Rejected.Trials
		}
		if mayPass {
			rejection.Schedule(trials+1, time.Now())
		}
		member.Rejected = rejection
	}); err != nil {
		return err
	}
	// The trial has given etcd its time.
	if err := n.room.KeepEtcdVersion(ctx, n.Node, 3*concern.Steady); err != nil {
		return err
	}
	// The API server may be serving, if another component has failed.
	if err := n.rollBackSmoothly(ctx); err != nil {
		return err
	}
	unwell := retry.Until(ctx, n.HealthLimit(), time.Second, n.CheckKubelet)
	if unwell == nil && n.IsControlPlane() {
		// The Lease is kept until this control plane is well again.
		unwell = n.AwaitControlPlane(ctx)
	}
	if !mayPass {
		return unwell
	}
	// If the former settings fare no better, this trial has shown nothing.
	if unwell == nil {
		trials++
	}
	// Again, so that the pause begins only now.
	return errors.Join(unwell, n.Remember(func(stored *state.Node) { stored.Member.Rejected.Schedule(trials, time.Now()) }))
}

// rollBackInterrupted needs no Lease, since the API server may be what is broken. But an etcd that works is not restarted without one.
func (n *facts) rollBackInterrupted(ctx context.Context) error {
	if err := n.room.KeepEtcdVersion(ctx, n.Node, n.HealthLimit()); err != nil {
		return err
	}
	changed, manifest := n.Files().Changed(), staticpod.Path(paths.Manifests, part.Etcd)
	if !slices.Contains(changed, manifest) || n.etcdFails(ctx) {
		return n.rollBack(ctx)
	}
	if err := n.RestoreFiles(ctx, slices.DeleteFunc(changed, func(name string) bool { return name == manifest })); err != nil {
		return err
	}
	return n.WithAdmin(func(admin concern.Admin) error {
		unanswered := retry.Until(ctx, n.HealthLimit(), time.Second, func(ctx context.Context) error { return admin.Client.Check(ctx, "/readyz") })
		if unanswered != nil && ctx.Err() == nil {
			// etcd's new settings may be what keeps the API server out.
			return n.rollBack(ctx)
		}
		return n.Exclusively(ctx, admin, concern.MayRestart, func(ctx context.Context) error {
			if err := n.rollBackSmoothly(ctx); err != nil {
				return err
			}
			// The kubelet restarts etcd in its own time, and the next turn must not begin before.
			return n.AwaitControlPlane(ctx)
		})
	})
}

// etcdFails is false if its manifest merely cannot be read, which says nothing of etcd.
func (n *facts) etcdFails(ctx context.Context) bool {
	err := n.CheckStaticPod(ctx, part.Etcd)
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		return errors.Is(err, fs.ErrNotExist)
	}
	return err != nil
}

// rollBack puts back the files of the checkpoint, and kube-proxy's configuration.
func (n *facts) rollBack(ctx context.Context) error {
	if err := n.RestoreFiles(ctx, n.filesToRollBack()); err != nil {
		return err
	}
	return n.finishRollBack(ctx)
}

// rollBackSmoothly is rollBack after a handover.
func (n *facts) rollBackSmoothly(ctx context.Context) error {
	if err := n.room.RollBack(ctx, n.Node, n.filesToRollBack()); err != nil {
		return err
	}
	return n.finishRollBack(ctx)
}

func (n *facts) filesToRollBack() []string {
	changed, damaged := n.Files().Changed(), n.Files().Damaged()
	if n.State.Change.Renewal {
		// etcd uses its new certificates already, and the old ones may have expired.
		changed = slices.DeleteFunc(changed, func(name string) bool {
			return filepath.Base(filepath.Dir(name)) == "etcd" && !slices.Contains(damaged, name)
		})
	}
	return changed
}

func (n *facts) finishRollBack(ctx context.Context) error {
	if earlier := n.State.Change.KubeProxy; earlier != nil {
		if err := n.WithOwnAPI(func(client *kube.Client) error {
			return retry.Until(ctx, n.HealthLimit(), time.Second, func(ctx context.Context) error {
				return client.SetKubeProxy(ctx, earlier, fingerprint.Of(earlier), n.Name())
			})
		}); err != nil {
			return err
		}
	}
	return n.Operate(ctx, n.EndChange(nil))
}
