package rejoin

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/beacon"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

const (
	// askLimit is short, since a dead peer costs it at every look and at every boot.
	askLimit    = 2 * time.Second
	heldOnAWord = 5 * time.Minute
	// aloneAsksEvery is for the only control plane, whose etcd does not show that it has been replaced.
	aloneAsksEvery = 5 * time.Minute
)

// Peer is another control plane that serves this node's cluster.
type Peer struct {
	Address string
	Lineage state.Lineage
	// Succeeds says that it has been recovered or restored since this node last saw it, and Retired that it has retired this node.
	Succeeds, Retired bool
}

// askPeers returns those that are ready within limit, and of which keep is true.
func askPeers(ctx context.Context, n *concern.Node, limit time.Duration, keep func(context.Context, Peer, concern.Admin) bool) []Peer {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	member := n.State.Member
	addresses := domain.Distinct(slices.Concat(n.KnownPeers(), n.Config.Peers, []string{n.Endpoint().String()}))
	peers := make([]Peer, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			host, _, _ := net.SplitHostPort(address)
			admin, err := n.AdminAt(address)
			if err != nil || n.IsThisMachine(ctx, host) {
				return
			}
			defer admin.Client.Close()
			if id, err := admin.Client.ClusterID(ctx); err != nil || id != cmp.Or(member.ClusterID, id) {
				return
			}
			record, err := concern.ReadRecord(ctx, admin.Client)
			_, retired := record.Retired[n.Name()]
			peer := Peer{address, record.Lineage, record.Lineage.Succeeds(member.Lineage), retired}
			if err == nil && record.Lineage.Includes(member.Lineage) && keep(ctx, peer, admin) {
				peers[i] = peer
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(peers, func(peer Peer) bool { return peer.Address == "" })
}

// findWithout returns a peer that has gone on without this node, and wants it back, or nil. One that an operator has removed stays out.
func findWithout(ctx context.Context, n *concern.Node) *Peer {
	if n.State.Member.ClusterID == "" || n.State.Rebuild != nil {
		return nil
	}
	peers := askPeers(ctx, n, askLimit, func(ctx context.Context, peer Peer, admin concern.Admin) bool {
		if !peer.Succeeds && !peer.Retired {
			return false
		}
		v, err := admin.View(ctx)
		return err == nil && len(v.Members) > 0 && !slices.ContainsFunc(v.Members, func(member etcd.Member) bool { return member.Name == n.Name() })
	})
	if len(peers) == 0 {
		return nil
	}
	return &peers[0]
}

// saidToSucceed reports whether another control plane says that it has taken this one's place at its endpoint.
func saidToSucceed(ctx context.Context, n *concern.Node) bool {
	member := n.State.Member
	return member.ClusterID != "" && n.State.Rebuild == nil && slices.ContainsFunc(n.AskAround(ctx), func(word beacon.Word) bool {
		return word.Proven && word.Endpoint == n.Endpoint().String() && slices.Contains(word.Succeeds, member.Lineage.Tip(member.ClusterID))
	})
}

// GuardBoot keeps the kubelet from starting an etcd that has been left behind. Two such would take writes that are then lost.
func GuardBoot(ctx context.Context, n *concern.Node) error {
	first := n.Launched(string(part.Kubelet)) == machine.No
	if !first || !n.InService() || n.Found.EtcdPod != machine.Yes || len(n.State.FormerPeers) == 0 || n.State.Rejoin != nil {
		return nil
	}
	// After a power cut that word comes long before an API server does. It holds only for a while, as this member may be one that is needed.
	if saidToSucceed(ctx, n) && n.Uptime > 0 && n.Uptime < heldOnAWord {
		return errors.New("the kubelet is held, because another control plane says that the cluster has gone on without this node")
	}
	if peer := findWithout(ctx, n); peer != nil && peer.Succeeds {
		return errors.New("the kubelet is held, because the cluster has gone on without this node at " + peer.Address)
	}
	return nil
}
