package sim

import (
	probed "kairos-kubeadm/internal/machine"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
)

// lock is kube.Lock: a Lease expires when this machine has seen it unchanged for long enough.
type lock struct {
	seen            lease
	seenAt, renewed time.Time
	held, outlasts  bool
	// tried is when a renewal was last attempted.
	tried time.Time
}

type gate func([]plan.Peer) *api.Decision

// exclusively runs work under the Lease, if the real gate allows it.
func (s *step) exclusively(may gate, work func()) {
	s.leaseFree()
	s.checkHealth(may)
	tookOver := false
	s.do("take the Lease", func() {
		if c := s.leaseFree(); s.err == nil {
			tookOver = c.lease.holder != "" && c.lease.holder != s.name
			s.stamp(c, s.name)
			s.lock.held, s.lock.outlasts = true, false
			s.lock.renewed, s.lock.tried = s.world.now, s.world.now
		}
	})
	if !s.lock.held {
		return
	}
	if tookOver {
		// Time for the former holder to notice.
		s.process.sleep(kube.LeaseDuration / 5)
	}
	if peers := s.checkHealth(may); s.err == nil {
		s.lock.outlasts = plan.Indispensable(peers, false)
		work()
	}
	err := s.takeError()
	s.lock.held, s.disturbing = false, false
	s.call("release the Lease", func(c *cluster) {
		if c.lease.holder == s.name {
			s.stamp(c, "")
		}
	})
	s.err = err
}

func (s *step) stamp(c *cluster, holder string) { c.lease = lease{holder, c.lease.revision + 1} }

func (s *step) leaseFree() *cluster {
	if s.err != nil {
		return nil
	}
	c := s.api()
	switch {
	case c == nil:
		s.fail(api.Wait(plan.ClusterUnreachable, "Cannot reach the Lease."))
	case c.lease.holder != "" && c.lease.holder != s.name:
		if c.lease != s.lock.seen {
			s.lock.seen, s.lock.seenAt = c.lease, s.world.now
		}
		if s.world.now.Sub(s.lock.seenAt) < kube.LeaseDuration {
			s.fail(api.Wait(plan.LockHeld, "It is %s's turn.", c.lease.holder))
		}
	}
	return c
}

func (n *service) renewLease() {
	if !n.lock.held {
		return
	}
	if !n.lock.outlasts && n.world.now.Sub(n.lock.renewed) >= kube.RenewalLimit(kube.LeaseDuration) {
		n.acting.fail(kube.ErrLeaseLost)
		return
	}
	if n.world.now.Sub(n.lock.tried) < kube.LeaseDuration/10 {
		return
	}
	n.lock.tried = n.world.now
	switch c := n.acting.api(); {
	case c == nil:
	case c.lease.holder != n.name:
		n.acting.fail(kube.ErrLeaseLost)
	default:
		n.acting.stamp(c, n.name)
		n.lock.renewed = n.world.now
	}
}

func (s *step) checkHealth(may gate) []plan.Peer {
	if s.err != nil {
		return nil
	}
	c := s.api()
	if c == nil {
		s.fail(api.Wait(plan.ClusterUnhealthy, "Cannot check the control planes' health."))
		return nil
	}
	peers := s.peers(c)
	if refusal := may(peers); refusal != nil {
		s.fail(refusal)
	}
	return peers
}

func (s *step) isOwn(e member) bool {
	neverRan := e.learner && !e.started
	return s.facts.Disk.EtcdData == probed.Yes && !neverRan && e.host == s.index
}

func (s *step) memberHealthy(c *cluster, e member) bool {
	host := s.world.machines[e.host]
	return s.reaches(host) && s.world.holds(c, e) && host.etcdHealthy() && !s.fails(networkProbes)
}

func (s *step) peers(c *cluster) (peers []plan.Peer) {
	for _, e := range c.members {
		if host := s.world.machines[e.host]; !e.learner {
			healthy := s.memberHealthy(c, e) && (!c.nodes[e.host].controlPlane || !s.readyVersion(host).IsZero())
			peers = append(peers, plan.Peer{Name: host.name, Healthy: healthy, Self: s.isOwn(e)})
		}
	}
	return peers
}
