package sim

import (
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// The twins of internal/node's reset.go, for a control plane. The operator lets it join again at once, so no hold is modelled.

const resetCommand api.Reason = "reset"

// resetUntilDone is the operator, who gives the command again until it has passed its point of no return.
func (m *machine) resetUntilDone() {
	if m.wiped {
		return
	}
	m.world.after(10*time.Second, m.resetUntilDone)
	m.command(resetCommand, func(s *step) {
		s.exclusively(plan.MayLeave, s.withdraw)
		if s.err = nil; s.disk.state.Reset != nil {
			s.finishReset()
		}
	})
}

func (s *step) withdraw() {
	s.call("drain", func(c *cluster) { c.nodes[s.index].cordoned = true })
	s.checkHealth(plan.MayLeave)
	s.call("remove its etcd member", func(c *cluster) { c.members = slices.DeleteFunc(c.members, s.isOwn) })
	s.remember("the reset", func(stored *state.State) { stored.Reset, s.wiped = &state.Reset{}, true })
	s.do("stop the kubelet", s.stopKubelet)
	s.insist("delete the Node", func(c *cluster) { c.nodes[s.index] = node{} })
}

func (s *step) finishReset() {
	s.stopPods()
	for name := range fileCount {
		s.remove(name)
	}
	s.do("delete the data", func() { s.disk = disk{state: s.disk.state} })
	s.remember("that the reset is through", func(stored *state.State) { *stored = state.State{} })
}
