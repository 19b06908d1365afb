package plan

import (
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
)

// VIP is the keepalived that we run.
type VIP struct {
	// Settings is the fingerprint of what it runs with; empty if we run none.
	Settings string
	Error    string
}

// vip runs before the node has joined and whatever its health: the cluster may be reachable only once it does.
func (p *planner) vip() bool {
	if p.Config == nil {
		return true
	}
	switch wanted := p.Config.VIP != nil && p.Config.Role.IsControlPlane(); {
	case wanted && p.VIP.Settings != fingerprint.Of(p.Config.VIP) && (p.Joined() || p.State.Intent != nil):
		p.add(api.Act(StartVIP, "Starting keepalived for %s.", p.Config.VIP.Address))
	case wanted && p.VIP.Error != "":
		p.add(api.Wait(VIPNotReady, "This node cannot hold %s: %s. See `journalctl -u kairos-kubeadm-vip`.", p.Config.VIP.Address, p.VIP.Error))
	case !wanted && p.VIP.Settings != "":
		p.add(api.Act(StopVIP, "Stopping keepalived."))
	}
	return true
}
