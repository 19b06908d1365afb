package sim

import (
	"errors"
	probed "kairos-kubeadm/internal/machine"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// The twins of internal/node's intent.go, init.go, join.go and retire.go.

func (s *step) begin(as domain.ClusterContext) {
	if s.disk.state.Intent == nil && as.Role.IsControlPlane() && s.disk.etcd.cluster != 0 {
		s.fail(api.Blocked(plan.OrphanedData, "etcd has data from before."))
	}
	version := s.image
	if intent := s.disk.state.Intent; intent != nil && as.Role != domain.RoleInit {
		version = intent.Version
	} else {
		s.keep(version)
	}
	s.remember("the intent", func(stored *state.State) {
		if stored.Intent == nil {
			stored.Intent = &state.Intent{}
		}
		stored.Intent.Version = version
		stored.Intent.Cluster, stored.Intent.File = as, fingerprint.Of(s.config)
		stored.Member, stored.Change = nil, nil
	})
}

func (s *step) finish(generation int, cluster domain.Document) {
	s.remember("membership", func(stored *state.State) {
		applied := settings.Node{Cluster: cluster, Kubelet: stored.Intent.Kubelet, KubeletArgs: settings.KubeletArgs(s.config), OwnKubelet: settings.OwnKubelet(s.config)}
		stored.Intent, stored.Member = nil, &state.Member{Cluster: &s.config, Generation: generation, Version: stored.Intent.Version, Applied: applied}
	})
}

func (s *step) pastPreflight() bool { return s.disk.has(kubeletConfig) }

func (s *step) setAside(names []fileName) {
	for _, name := range slices.Backward(names) {
		s.remove(name)
	}
}

func (s *step) setAsideUnfinished() {
	s.stopPods()
	s.do("set etcd's data aside", func() { s.disk.etcd = etcdData{} })
	s.setAside(s.disk.which(s.disk.has))
	s.remember("that nothing is begun", func(stored *state.State) { stored.Intent = nil })
}

func (s *step) init() {
	s.checkFounding()
	s.begin(s.config)
	s.watching = s.err == nil
	s.kubeadm(func() { s.kubeadmInit(!s.pastPreflight() && !slices.ContainsFunc(staticPods, s.disk.has)) })
	s.watching = false
	s.finish(0, nil)
}

func (s *step) recordServed() {
	s.watching = false
	s.disk.updateState(func(stored *state.State) { stored.Intent.Served = true })
}

func (s *step) resumeInit() {
	stale := named(s.facts.Disk.Torn)
	if fingerprint.Of(s.config) != s.facts.State.Intent.File {
		stale = append(stale, apiServerCert, adminConf, kubeletConf, bootstrapConf)
		slices.Sort(stale)
	}
	s.setAside(stale)
	s.init()
}

func (s *step) join() {
	if s.facts.State.Intent != nil {
		s.revive()
	}
	if s.findDoor(); !s.config.Role.IsControlPlane() {
		s.runJoin()
		return
	}
	s.retire()
	s.exclusively(plan.MayJoin, func() {
		if startOver := s.tidyEtcd(); startOver {
			s.setAsideUnfinished()
		} else {
			s.runJoin()
		}
	})
}

func (s *step) findDoor() {
	s.joining = s.endpoint()
	if s.knock(s.joining, discovery.DoorSilent) != discovery.DoorOurs || s.config.Role.IsControlPlane() && !s.joining.uploaded {
		s.fail(api.Wait(plan.EndpointUnreachable, "The join waits for the cluster."))
	}
}

func (s *step) runJoin() {
	c := s.read()
	if c == nil {
		return
	}
	generation, madeFrom := c.record.Settings.Generation, c.live.Cluster
	s.begin(render.AsControlPlane(s.config))
	bootstrapped := s.disk.has(kubeletConf) && s.pastPreflight()
	if !bootstrapped {
		s.read()
		current := c.live.Kubelet
		s.remember("the kubelet's settings", func(stored *state.State) { stored.Intent.Kubelet = current })
	}
	if !s.pastPreflight() {
		s.setAside(s.disk.which(func(name fileName) bool { return name != kubeletCert }))
	}
	s.kubeadm(func() { s.kubeadmJoin(!s.pastPreflight(), !bootstrapped) })
	s.remove(bootstrapConf)
	if !s.config.Role.IsControlPlane() {
		madeFrom = nil
	}
	s.finish(generation, madeFrom)
}

func (s *step) revive() {
	s.setAside(named(s.facts.Disk.Torn))
	if !s.pastPreflight() || s.facts.Disk.EtcdData != probed.Yes && !s.disk.has(kubeletConf) {
		return
	}
	if !s.disk.has(kubeletConf) && !s.disk.has(bootstrapConf) {
		s.writeBootstrapKubeconfig()
	}
	s.ensureKubelet()
}

func (s *step) tidyEtcd() (startOver bool) {
	c := s.read()
	if c == nil {
		return false
	}
	startOver = s.facts.Disk.EtcdData == probed.Yes
	for _, e := range slices.Clone(c.members) {
		if e.learner && !s.isOwn(e) {
			s.insist("remove a stale learner", func(c *cluster) { c.remove(e.id) })
		} else if s.isOwn(e) {
			startOver = false
		}
	}
	return startOver
}

// remains is findRemains, and the real plan.MayRetire. It returns the voter at this machine's address, if any.
func (s *step) remains() (voter int, found bool) {
	c := s.read()
	if c == nil {
		return 0, false
	}
	former := s.namesake(c)
	if own := c.memberAt(s.machine); own != nil && !own.learner {
		if voter = own.id; s.memberHealthy(c, *own) {
			former.AnswersAt = s.name
		}
	}
	if refusal := plan.MayRetire(former); refusal != nil {
		s.fail(refusal)
	}
	return voter, former.Listed || voter != 0
}

func (s *step) retireFormerSelf() {
	s.findDoor()
	s.retire()
}

func (s *step) retire() {
	if s.facts.Disk.EtcdData != probed.No || s.facts.Disk.Kubeconfig != probed.No {
		return
	}
	if _, found := s.remains(); found {
		s.exclusively(plan.HasQuorum, func() {
			if voter, _ := s.remains(); voter != 0 {
				s.insist("remove the dead member", func(c *cluster) { c.remove(voter) })
			}
			s.call("delete the Node", func(c *cluster) { c.nodes[s.index] = node{} })
		})
	}
	if _, decided := errors.AsType[*api.Decision](s.err); s.err != nil && !decided {
		s.err = api.Wait(plan.ClusterUnhealthy, "The join waits, because %v.", s.err)
	}
}
