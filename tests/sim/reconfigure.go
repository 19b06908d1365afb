package sim

import (
	"errors"
	probed "kairos-kubeadm/internal/machine"
	"reflect"
	"slices"
	"time"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// The twins of internal/node's reconfigure.go.

func (s *step) reconfigure() {
	s.config = s.plan.Review.File
	s.exclusivelyOnControlPlane(func() {
		if s.facts.Disk.ControlPlane == probed.Yes {
			c, seen := s.read(), s.facts.Member
			if c == nil || c.record.Settings.Generation != seen.Record.Settings.Generation || !reflect.DeepEqual(c.live, seen.Live) {
				return
			}
		}
		s.runReconfigure()
	})
}

func (s *step) runReconfigure() {
	review := s.plan.Review
	if s.beginChange(state.Change{}); s.err != nil {
		return
	}
	if s.tryChanges(); s.err != nil && !errors.Is(s.err, kube.ErrLeaseLost) {
		s.reject(s.takeError())
		return
	}
	if review.Publish != nil {
		if len(review.Changes) > 0 {
			s.insist("upload the settings", func(c *cluster) { c.live = *review.Publish })
		}
		s.insist("publish the generation", func(c *cluster) {
			if c.record.Settings.Generation < review.Generation {
				c.record.Settings = c.record.Settings.With(review.File)
			}
		})
	}
	s.endChange(s.accept)
}

func (s *step) tryChanges() {
	review := s.plan.Review
	target := settings.Shared{Cluster: review.Target.Cluster, Kubelet: review.Target.Kubelet}
	for i, name := range staticPods {
		if settings.Reached(review.Changes, part.StaticPods[i]) {
			s.replacePod(name, target)
		}
	}
	if settings.Reached(review.Changes, part.Kubelet) {
		s.kubeadm(func() { s.kubeletStart(target) })
		s.awaitSteady("the kubelet", s.kubeletRuns)
	}
	if s.facts.Disk.ControlPlane == probed.Yes {
		s.await("the control plane", healthLimit, s.controlPlaneHealthy)
	}
}

func (s *step) replacePod(name fileName, target settings.Shared) {
	old := s.disk.files[name]
	if s.kubeadm(func() { s.writeFrom(name, target) }); s.disk.files[name] == old {
		return
	}
	s.awaitSteady(name.String(), func() bool {
		// Its second exit ends the wait early.
		if p := s.pod(name); p.manifest.setting == badSetting && s.world.now.Sub(p.started) > 10*time.Second {
			s.fail(errors.New(name.String() + " exits with the new settings"))
		}
		return s.healthy(name)
	})
}

func (s *step) accept(member *state.Member) {
	review := s.plan.Review
	member.Cluster, member.Applied, member.Generation, member.Adopted = &review.File, review.Target, review.Generation, false
	if !s.plan.StillRejected() {
		member.Rejected = nil
	}
}

func (s *step) recordSettings() {
	s.remember("the settings", func(stored *state.State) { s.accept(stored.Member) })
}

func (s *step) reject(cause error) {
	review := s.plan.Review
	s.remember("the rejection", func(stored *state.State) {
		member := stored.Member
		rejection := &state.Rejection{Outcome: review.Fingerprint(), Error: cause.Error()}
		if file := fingerprint.Of(review.File); member.Cluster != nil && file != fingerprint.Of(*member.Cluster) {
			rejection.File = file
		} else if member.Rejected != nil {
			rejection.File = member.Rejected.File
		}
		member.Rejected = rejection
	})
	if s.rollBack(); s.facts.Disk.ControlPlane == probed.Yes {
		s.await("the control plane", healthLimit, s.controlPlaneHealthy)
	}
}

// rollBackInterrupted holds no Lease, so it must ask before it restarts a healthy etcd.
func (s *step) rollBackInterrupted() {
	changed := s.disk.changed()
	if !slices.Contains(changed, etcdPod) || !s.etcdHealthy() {
		s.rollBack()
		return
	}
	s.revert(slices.DeleteFunc(changed, func(name fileName) bool { return name == etcdPod }))
	s.exclusively(plan.MayRestart, s.rollBack)
}

func (s *step) rollBack() {
	changed := s.disk.changed()
	if s.disk.state.Change.Renewal {
		changed = slices.DeleteFunc(changed, func(name fileName) bool { return name == etcdCert && s.disk.files[name].usable() })
	}
	s.revert(changed)
	s.endChange(func(*state.Member) {})
}

func (s *step) revert(changed []fileName) {
	if s.putBack(changed); slices.Contains(changed, kubeletConfig) {
		s.do("restart the kubelet", s.restartKubelet)
	}
	s.ensureKubelet()
}
