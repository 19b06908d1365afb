package agent

import (
	"context"
	"net/netip"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern/address"
)

// keepScreen has the screen look at the network by itself, since the loop may be resting or in a long action.
func (s *service) keepScreen(ctx context.Context) {
	s.screen.Run(ctx, s.Machine, s.Log, func(config domain.ClusterContext) []netip.Addr { return address.Connected(s.Machine, config) })
}
