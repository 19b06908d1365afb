// Package address chooses the node's addresses, and notices when a control plane has lost the one that it was built with.
package address

import (
	"context"
	"net/netip"
	"slices"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	RecordAddresses api.Reason = "RecordAddresses"
)

// Waits.
const (
	AddressMissing api.Reason = "AddressMissing"
)

// Blocks.
const (
	AddressChanged api.Reason = "AddressChanged"
)

type facts struct {
	*concern.Node `json:"-"`
}

// Concern says what is wrong with the address.
var Concern = concern.Of[facts]{
	Name: "address", Needs: concern.ImagesPresent, Gives: concern.Addressed,
	Observe: func(_ context.Context, n *concern.Node) facts { return facts{n} }, Decide: facts.decide,
}

// Record remembers the addresses, for when the network is late or the node is reset.
var Record = concern.Of[facts]{
	Name: "recorded addresses", Needs: concern.ClusterReadable,
	Observe: func(_ context.Context, n *concern.Node) facts { return facts{n} }, Decide: facts.decideRecord,
	Actions: engine.Actions[facts]{RecordAddresses: facts.record},
}

// Find picks those that the node section asks for, and checks a control plane's against the one that it was built with.
func Find(n *concern.Node) {
	all := addresses(n.Machine)
	advertised, _ := netip.ParseAddrPort(n.Found.APIAddress)
	var known []netip.Addr
	if advertised.IsValid() {
		known = append(known, advertised.Addr())
	}
	for _, prefix := range n.State.Addresses {
		known = append(known, prefix.Addr())
	}
	n.Address = concern.Address{}

	// Without the section, only the same network can have replaced the address: another interface may simply be up sooner.
	candidates := slices.DeleteFunc(slices.Clone(all), func(a Address) bool { return !a.Contains(advertised.Addr()) })
	var own []Address
	if n.Config.Node.ChoosesAddress() {
		var err error
		own, err = Choose(all, n.Config, known...)
		n.Address.Chosen, candidates, n.Address.Missing = prefixes(own), own, concern.ErrorText(err)
	} else if detected, err := n.Network.BindAddress(nil); err == nil {
		// As kubeadm and the kubelet choose.
		own = Among(all, netip.MustParseAddr(detected.String()))
	}
	if advertised.IsValid() && n.Address.Missing == "" && Among(candidates, advertised.Addr()) == nil {
		if len(candidates) > 0 {
			n.Address.Was, n.Address.Now = advertised.Addr().String(), candidates[0].Addr().String()
		} else if !n.HasAddress(advertised.Addr().String()) {
			n.Address.Was = advertised.Addr().String()
		}
	}
	if n.Address.Missing == "" && n.Address.Was == "" {
		n.Address.Own = prefixes(own)
	} else if still := Among(all, known...); n.Joined() && n.Config.Node.ChoosesAddress() && len(still) > 0 && still[0].Addr() == known[0] {
		// A mistake in the section, or one family's router being down, must not take a member down.
		n.Address.Chosen, n.Address.Kept = prefixes(still), true
	}
}

func prefixes(addresses []Address) (all []netip.Prefix) {
	for _, address := range addresses {
		all = append(all, address.Prefix)
	}
	return all
}

func (n facts) decide(p *engine.Plan) {
	switch address := n.Address; {
	case address.Kept && address.Missing != "":
		p.Add(api.Wait(AddressMissing, "The node goes on at the address that it had, because %s. If this lasts, check the network, node.interface and node.ranges.", address.Missing))
	case address.Kept:
		p.Add(api.Blocked(concern.ChangeRefused, "node.interface or node.ranges would move this control plane from %s to %s, so it stays where it is. "+
			"Put the old value back, or reset the node and let it join anew.", address.Was, address.Now))
	case address.Missing != "":
		p.Add(api.Wait(AddressMissing, "The node waits for its address: %s. If this lasts, check the network, node.interface and node.ranges.", address.Missing))
		if !n.Joined() {
			p.Hold()
		}
	case address.Now != "":
		p.Add(api.Blocked(AddressChanged, "This control plane was built at %s and now has %s, but etcd and the certificates know only the first. "+
			"Give it %[1]s again; or `kairos-kubeadm reset --force` and `apply` to rejoin, or `restore` if it is the only one.", address.Was, address.Now))
	case address.Was != "":
		p.Add(api.Wait(AddressMissing, "This control plane was built at %s, which the machine does not have. If this lasts, give it that address again; "+
			"or `kairos-kubeadm reset --force` and `apply` to rejoin.", address.Was))
	}
}

func (n facts) decideRecord(p *engine.Plan) {
	own, peers := n.Address.Own != nil && !slices.Equal(n.Address.Own, n.State.Addresses), n.IsControlPlane() && !slices.Equal(n.PeerAddresses(n.Cluster.Planes), n.State.FormerPeers)
	if own || peers {
		p.Add(api.Act(RecordAddresses, "Recording this node's addresses and its peers'."))
	}
}

func (n facts) record(context.Context) error {
	return n.Remember(func(stored *state.Node) {
		if n.Address.Own != nil {
			stored.Addresses = n.Address.Own
		}
		if n.IsControlPlane() {
			stored.FormerPeers = n.PeerAddresses(n.Cluster.Planes)
		}
	})
}
