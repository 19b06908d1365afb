package plan

import "kairos-kubeadm/internal/api"

// SpreadDNS is an action.
const SpreadDNS api.Reason = "SpreadDNS"

// dns leaves the pods alone while versions move: their node is drained anyway, and another may lack their image.
func (p *planner) dns() bool {
	steady := p.Member.Record.Addons.Compare(p.Member.Version) == 0 && p.State.Change == nil && !p.degraded
	if p.Member.SurplusDNS != "" && steady {
		p.add(api.Act(SpreadDNS, "Evicting %s, so that DNS does not depend on one node.", p.Member.SurplusDNS))
	}
	return true
}
