package node

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"kairos-kubeadm/internal/host"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// chooseAddresses picks those that the node section asks for, and checks a control plane's against the one that it was built with.
func (s *step) chooseAddresses() {
	all := host.Addresses(s.machine)
	advertised, _ := netip.ParseAddrPort(s.Disk.APIAddress)
	var known []netip.Addr
	if advertised.IsValid() {
		known = append(known, advertised.Addr())
	}
	for _, prefix := range s.State.Addresses {
		known = append(known, prefix.Addr())
	}
	s.Address, s.addresses = plan.Address{}, nil

	// Without the section, only the same network can have replaced the address: another interface may simply be up sooner.
	candidates := slices.DeleteFunc(slices.Clone(all), func(a host.Address) bool { return !a.Contains(advertised.Addr()) })
	var own []host.Address
	if s.config.Node.ChoosesAddress() {
		var err error
		s.addresses, err = host.Choose(all, s.config, known...)
		own, candidates, s.Address.Missing = s.addresses, s.addresses, errorText(err)
	} else if detected, err := s.machine.Network.BindAddress(nil); err == nil {
		// As kubeadm and the kubelet choose.
		own = host.Among(all, netip.MustParseAddr(detected.String()))
	}
	if advertised.IsValid() && s.Address.Missing == "" && host.Among(candidates, advertised.Addr()) == nil {
		if len(candidates) > 0 {
			s.Address.Was, s.Address.Now = advertised.Addr().String(), candidates[0].Addr().String()
		} else if !s.machine.HasAddress(advertised.Addr().String()) {
			s.Address.Was = advertised.Addr().String()
		}
	}
	if s.Address.Missing == "" && s.Address.Was == "" {
		for _, address := range own {
			s.Address.Own = append(s.Address.Own, address.Prefix)
		}
	} else if still := host.Among(all, known...); s.Joined() && s.config.Node.ChoosesAddress() && len(still) > 0 && still[0].Addr() == known[0] {
		// A mistake in the section, or one family's router being down, must not take a member down.
		s.addresses, s.Address.Kept = still, true
	}
}

func (s *step) recordAddresses(context.Context) error {
	return s.remember(func(stored *state.State) {
		if s.Address.Own != nil {
			stored.Addresses = s.Address.Own
		}
		if s.Disk.ControlPlane == machine.Yes {
			stored.FormerPeers = s.Member.Peers
		}
	})
}

// nodeIP is the kubelet's flag for the chosen addresses, or "".
func (s *step) nodeIP() string {
	texts := make([]string, len(s.addresses))
	for i, address := range s.addresses {
		texts[i] = address.Addr().String()
	}
	return strings.Join(texts, ",")
}

// environ is the user's env as a sorted list of NAME=value. With a proxy, this node's own network is kept from it.
func (s *step) environ() []string {
	return s.config.Environ(func() (direct []string) {
		own := s.Address.Own
		if own == nil {
			// So that a route that comes and goes restarts nothing.
			own = s.State.Addresses
		}
		for _, prefix := range own {
			direct = append(direct, prefix.Addr().String(), prefix.Masked().String())
		}
		return append(direct, s.name())
	})
}
