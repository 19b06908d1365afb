package sim

import (
	"errors"
	probed "kairos-kubeadm/internal/machine"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// The twins of internal/node's upgrade.go and upgrade_kubelet.go.

func (s *step) beginChange(change state.Change) {
	if s.disk.state.Change == nil {
		s.do("make a checkpoint", func() { s.disk.checkpoint = s.disk.files })
	}
	s.remember("the change", func(stored *state.State) { stored.Change = &change })
}

func (s *step) endChange(outcome func(*state.Member)) {
	s.remember("the outcome", func(stored *state.State) {
		stored.Change = nil
		outcome(stored.Member)
	})
	s.do("drop the checkpoint", func() { s.disk.checkpoint = files{} })
}

func (s *step) putBack(names []fileName) {
	for _, name := range names {
		s.do("put back "+name.String(), func() { s.disk.put(name, s.disk.checkpoint[name]) })
	}
}

func (s *step) repairFiles() { s.putBack(named(s.facts.Disk.Torn)) }

func (s *step) abandonUpgrade() { s.endChange(func(*state.Member) {}) }

func (s *step) upgradeControlPlane() {
	s.exclusively(plan.MayRestart, func() {
		c := s.read()
		if c == nil {
			return
		}
		begun := s.disk.state.Change
		first := c.version.Before(s.image) || begun != nil && begun.First
		s.beginChange(state.Change{Upgrade: s.image, First: first})
		s.kubeadm(func() { s.kubeadmUpgrade(first) })
		s.endChange(func(member *state.Member) { member.Applied.Cluster = nil })
	})
}

func (s *step) upgradeAddons() {
	s.exclusively(plan.MayRestart, func() {
		s.call("upgrade the add-ons", func(c *cluster) { c.record.Addons = s.image })
	})
}

// exclusivelyOnControlPlane lets a worker go ahead at once.
func (s *step) exclusivelyOnControlPlane(work func()) {
	if s.facts.Disk.ControlPlane == probed.Yes {
		s.exclusively(plan.MayRestart, work)
	} else {
		work()
	}
}

func (s *step) upgradeKubelet() {
	s.exclusivelyOnControlPlane(func() {
		old := s.disk.state.Member.Version
		if begun := s.disk.state.Change; begun != nil && !begun.From.IsZero() {
			old = begun.From
		}
		s.read()
		s.keep(s.image)
		s.beginChange(state.Change{Upgrade: s.image, KubeletOnly: true, From: old})
		var fetched domain.Document
		if s.facts.Disk.ControlPlane != probed.Yes {
			fetched = s.facts.Member.Live.Kubelet
			s.kubeadm(func() { s.kubeadmUpgrade(false) })
		}
		if old.StepTo(s.image) == domain.StepMinor {
			s.call("drain", func(c *cluster) { c.nodes[s.index].cordoned = true })
		}
		if s.err != nil {
			return
		}
		if s.switchKubelet(s.image); s.err != nil && !errors.Is(s.err, kube.ErrLeaseLost) {
			err := s.takeError()
			s.switchKubelet(old)
			s.uncordon()
			s.err = err
		}
		s.endChange(func(member *state.Member) {
			member.Applied.Kubelet, member.Applied.OwnKubelet = fetched, settings.OwnKubelet(s.config)
		})
	})
}

func (s *step) proveKubelet() {
	s.ensureKubelet()
	if s.awaitSteady("the kubelet", s.kubeletRuns); s.err != nil {
		err := s.takeError()
		s.runKubelet(s.disk.state.Change.From)
		s.err = err
	}
}

func (s *step) runKubelet(version domain.Version) {
	s.remember("the kubelet's version", func(stored *state.State) { stored.Member.Version = version })
	s.do("restart the kubelet", s.restartKubelet)
	s.awaitSteady("the kubelet", s.kubeletRuns)
}

func (s *step) switchKubelet(version domain.Version) {
	s.runKubelet(version)
	s.await("the Node's version", healthLimit, func() bool {
		c := s.api()
		return c != nil && !c.nodes[s.index].kubelet.Before(version)
	})
}

// awaitSteady waits until something has been healthy for five seconds.
func (s *step) awaitSteady(what string, healthy func() bool) {
	since := s.world.now
	s.await(what, healthLimit, func() bool {
		if !healthy() {
			since = s.world.now
		}
		return s.world.now.Sub(since) >= 5*time.Second
	})
}
