package node

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/refusal"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// reject notes the failure first, so that a power cut during the rollback does not bring the settings back.
func (s *step) reject(ctx context.Context, cause error) error {
	s.log.Errorf("Rolling back: %v", cause)
	s.progress("Rolling back, because the new settings did not work.")
	review, mayPass, trials := s.plan.Review, refusal.In(cause) == "", 0
	if err := s.remember(func(stored *state.State) {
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
	if err := s.keepEtcdVersion(ctx, 3*steady); err != nil {
		return err
	}
	if err := s.rollBack(ctx); err != nil {
		return err
	}
	unwell := retry.Until(ctx, s.healthLimit(), time.Second, s.checkKubelet)
	if unwell == nil && s.Disk.ControlPlane == machine.Yes {
		// The Lease is kept until this control plane is well again.
		unwell = retry.Until(ctx, s.healthLimit(), time.Second, s.checkControlPlane)
	}
	if !mayPass {
		return unwell
	}
	// If the former settings fare no better, this trial has shown nothing.
	if unwell == nil {
		trials++
	}
	// Again, so that the pause begins only now.
	return errors.Join(unwell, s.remember(func(stored *state.State) { stored.Member.Rejected.Schedule(trials, time.Now()) }))
}

// rollBackInterrupted needs no Lease, since the API server may be what is broken. But an etcd that works is not restarted without one.
func (s *step) rollBackInterrupted(ctx context.Context) error {
	if err := s.keepEtcdVersion(ctx, s.healthLimit()); err != nil {
		return err
	}
	changed, manifest := s.files().Changed(), staticpod.Path(paths.Manifests, part.Etcd)
	if !slices.Contains(changed, manifest) || s.checkStaticPod(ctx, part.Etcd) != nil {
		return s.rollBack(ctx)
	}
	if err := s.restoreFiles(ctx, slices.DeleteFunc(changed, func(name string) bool { return name == manifest })); err != nil {
		return err
	}
	return s.withAdmin(func(admin access) error {
		unanswered := retry.Until(ctx, s.healthLimit(), time.Second, func(ctx context.Context) error { return admin.client.Check(ctx, "/readyz") })
		if unanswered != nil && ctx.Err() == nil {
			// etcd's new settings may be what keeps the API server out.
			return s.rollBack(ctx)
		}
		return s.exclusively(ctx, admin, plan.MayRestart, s.rollBack)
	})
}

func (s *step) restoreFiles(ctx context.Context, changed []string) error {
	if err := s.files().Restore(changed); err != nil {
		return err
	}
	start := s.units().Start
	// A kubelet that has not reached an API server since it started may never start the successor of a static pod.
	if slices.ContainsFunc(changed, func(name string) bool {
		return filepath.Dir(name) == paths.Kubelet || filepath.Dir(name) == paths.Manifests
	}) {
		start = s.units().Restart
	}
	return start(ctx, systemd.Kubelet)
}

// rollBack puts back the files of the checkpoint, and kube-proxy's configuration.
func (s *step) rollBack(ctx context.Context) error {
	changed, damaged := s.files().Changed(), s.files().Damaged()
	if s.State.Change.Renewal {
		// etcd uses its new certificates already, and the old ones may have expired.
		changed = slices.DeleteFunc(changed, func(name string) bool {
			return filepath.Base(filepath.Dir(name)) == "etcd" && !slices.Contains(damaged, name)
		})
	}
	if err := s.restoreFiles(ctx, changed); err != nil {
		return err
	}
	if earlier := s.State.Change.KubeProxy; earlier != nil {
		if err := s.withOwnAPI(func(client *kube.Client) error {
			return retry.Until(ctx, s.healthLimit(), time.Second, func(ctx context.Context) error {
				return client.SetKubeProxy(ctx, earlier, fingerprint.Of(earlier), s.name())
			})
		}); err != nil {
			return err
		}
	}
	return s.endChange(func(*state.Member) {})
}
