package concern

import (
	"context"
	"net"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/beacon"
	"kairos-kubeadm/internal/machine"
)

// Endpoint is where the node looks for its cluster. A member's may differ from its file's.
func (f *Facts) Endpoint() domain.Endpoint {
	if f.State.Member == nil {
		return f.Config.Endpoint
	}
	return f.State.Member.EndpointsWith(f.Config).InUse
}

// Keys are the secrets with which the node asks and answers its neighbours.
func (f *Facts) Keys() (keys beacon.Keys) {
	if f.Config.Token != "" {
		keys.Cluster = f.Config.Token.BootstrapToken()
	}
	if f.Config.Role.IsControlPlane() {
		keys.ControlPlane = f.Config.CertificateKey()
	}
	return keys
}

// Word is what it answers. It is blank only if it is known to be.
func (f *Facts) Word() beacon.Word {
	begun := f.State.Member != nil || f.State.Intent != nil || f.State.Restore != nil
	word := beacon.Word{Node: f.Name(), Member: begun || f.StateError != "" || f.Found.Kubeconfig != machine.No || f.HoldsData()}
	if member := f.State.Member; member != nil && len(member.Lineage) > 0 {
		word.Succeeds, word.Endpoint = member.Lineage.FormerTips(member.ClusterID), f.Endpoint().String()
	}
	if f.Address.Was == "" {
		word.API = f.Found.APIAddress
		if move := f.State.Move; move != nil {
			word.Peer, word.Listed = strings.TrimPrefix(f.Found.EtcdPeerURL, "https://"), move.Listed
		}
	}
	return word
}

// AskAround returns what the cluster's other machines say of themselves. It takes a moment, and asks once in a pass.
func (n *Node) AskAround(ctx context.Context) []beacon.Word {
	if !n.asked && n.Config.Token != "" {
		var hosts []string
		for _, address := range slices.Concat(n.Config.Peers, n.State.FormerPeers) {
			host, _, _ := net.SplitHostPort(address)
			hosts = append(hosts, host)
		}
		words := beacon.Ask(ctx, n.Network, n.Keys(), domain.Distinct(hosts), !n.Joined())
		n.asked, n.heard = true, slices.DeleteFunc(words, func(word beacon.Word) bool { return word.Node == n.Name() })
	}
	return n.heard
}

// KnownPeers are the host:port of the other API servers: as they have said in this pass, as the cluster lists them, and as last seen.
func (n *Node) KnownPeers() (peers []string) {
	for _, word := range n.heard {
		peers = append(peers, word.API)
	}
	return domain.Distinct(slices.Concat(peers, n.PeerAddresses(n.Cluster.Planes), n.State.FormerPeers))
}
