package address

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/iproute"
	"kairos-kubeadm/internal/driver/nftables"
	"kairos-kubeadm/internal/state"
)

// etcd changes a member's address only with quorum, and has none once most have moved. So until its list is right, the members
// ask each other where they are, and each has its kernel send what is for a listed address to the present one.
const (
	redirectScript  = paths.Run + "/redirects.nft"
	redirectsLoaded = redirectScript + ".loaded"
	// parkingPort makes an entry unique while another member is still listed under this one's address. Nothing listens there.
	parkingPort = "2390"
)

func (n *move) observePeers(ctx context.Context) {
	n.Loaded = string(n.Disk.Content(redirectsLoaded))
	if !n.Etcd.Runs || n.Etcd.Whole() && n.Loaded == "" && n.State.Move == nil {
		return
	}
	redirects := map[netip.AddrPort]netip.AddrPort{}
	for _, word := range n.AskAround(ctx) {
		for _, listed := range word.Listed {
			from, errFrom := netip.ParseAddrPort(listed)
			to, errTo := netip.ParseAddrPort(word.Peer)
			if word.Proven && errFrom == nil && errTo == nil && from.Addr().Is4() == to.Addr().Is4() && from.Addr().Zone()+to.Addr().Zone() == "" {
				redirects[from], n.listed = to, append(n.listed, from.Addr())
			}
		}
	}
	if len(redirects) > 0 {
		n.Redirects = nftables.Redirects(redirects)
	}
}

func (n *move) redirect(ctx context.Context) error {
	for _, address := range n.listed {
		if device := cmp.Or(n.Address.Interface, n.State.Interface); !n.Network.Routable(address) && device != "" {
			if err := iproute.Add(ctx, n.Machine, netip.PrefixFrom(address, address.BitLen()), device); err != nil {
				return err
			}
		}
	}
	// A mark first, so that a service which is killed in between does not leave a table that it knows nothing of.
	if err := errors.Join(n.Disk.Write(redirectsLoaded, []byte("#"), 0o600), n.Disk.Write(redirectScript, []byte(cmp.Or(n.Redirects, nftables.Redirects(nil))), 0o600)); err != nil {
		return err
	}
	if _, err := n.Run(ctx, "nft", "--file", redirectScript); err != nil {
		return err
	}
	return n.Disk.Write(redirectsLoaded, []byte(n.Redirects), 0o600)
}

// list needs no Lease: it restarts nothing, and each member changes only its own entry.
func (n *move) list(ctx context.Context) error {
	cluster, err := n.OwnEtcd()
	var members []etcd.Member
	if cluster != nil {
		members, err = cluster.Members(ctx)
	}
	if err != nil {
		return err
	}
	wanted := n.Found.EtcdPeerURL
	own := slices.IndexFunc(members, func(member etcd.Member) bool { return member.Name == n.Name() })
	switch holder := slices.IndexFunc(members, func(member etcd.Member) bool { return member.PeerURL == wanted }); {
	case own < 0 || holder == own:
	case holder >= 0:
		return n.park(ctx, cluster, members[own], members[holder])
	default:
		if err := cluster.SetPeerURL(ctx, members[own].ID, wanted); err != nil {
			return err
		}
	}
	return n.Remember(func(stored *state.Node) { stored.Move, stored.Member.BackupOwed = nil, true })
}

// park frees this member's old entry for whoever has that address now.
func (n *move) park(ctx context.Context, cluster *etcd.Cluster, own, holder etcd.Member) error {
	parking := net.JoinHostPort(n.State.Move.To, parkingPort)
	if own.PeerURL != "https://"+parking {
		if err := cluster.SetPeerURL(ctx, own.ID, "https://"+parking); err != nil {
			return err
		}
	}
	if !slices.Equal(n.State.Move.Listed, []string{parking}) {
		if err := n.Remember(func(stored *state.Node) { stored.Move.Listed = []string{parking} }); err != nil {
			return err
		}
	}
	return api.Wait(AddressTaken, "etcd still lists %s under this node's new address. It serves all the same. Switch that machine on; "+
		"if it is gone for good, run `kairos-kubeadm remove-node %[1]s`.", cmp.Or(holder.Name, "a learner"))
}
