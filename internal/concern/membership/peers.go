package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/retry"
)

// askPeers probes the other control planes that the config lists, or that stayed when this node was reset.
func (n *facts) askPeers(ctx context.Context) []PeerDoor {
	addresses := domain.Distinct(slices.Concat(n.Config.Peers, n.State.FormerPeers))
	doors := make([]PeerDoor, len(addresses))
	var probes sync.WaitGroup
	for i, address := range addresses {
		probes.Go(func() {
			name, _, _ := net.SplitHostPort(address)
			if n.IsThisMachine(ctx, name) {
				return
			}
			result := discovery.Probe(ctx, n.Network, address, n.Config.Token.BootstrapToken(), nil)
			if result.Door == discovery.DoorSilent && n.Answers(ctx, name, concern.KubeletPort) {
				// Only a member runs a kubelet. Its API server may be down for want of this very node's vote.
				result = discovery.Result{Door: discovery.DoorBusy, Err: errors.New("it runs a kubelet, but no API server")}
			}
			doors[i] = PeerDoor{Address: address, Door: result.Door, Error: concern.ErrorText(result.Err)}
		})
	}
	probes.Wait()
	return slices.DeleteFunc(doors, func(door PeerDoor) bool { return door.Address == "" })
}

// standIn is the peer to join through when the endpoint is this very machine, or "".
func (n *facts) standIn(ctx context.Context, peers []PeerDoor) string {
	i := slices.IndexFunc(peers, func(peer PeerDoor) bool { return peer.Door == discovery.DoorOurs })
	if i < 0 || !n.Config.Role.IsControlPlane() || !n.IsThisMachine(ctx, n.Config.Endpoint.Host) {
		return ""
	}
	return peers[i].Address
}

// standInFor has peer answer at the endpoint, which kubeadm insists on, until
// this node's etcd member has been added. Then its own API server needs the port.
func (n *facts) standInFor(ctx context.Context, peer string) (stop func(), err error) {
	stopForwarding, err := n.Network.Forward(ctx, n.Config.Endpoint.Port, peer)
	if err != nil {
		return nil, fmt.Errorf("answer for %s at the endpoint: %w", peer, err)
	}
	last := staticpod.Path(paths.Manifests, part.Etcd)
	if n.Files().Layout.EtcdDir == "" {
		last = paths.KubeletConfig
	}
	return concern.InBackground(ctx, func(ctx context.Context) {
		defer stopForwarding()
		_ = retry.Until(ctx, time.Hour, 100*time.Millisecond, func(context.Context) error {
			if n.Disk.Exists(last) != machine.Yes {
				return errors.New("kubeadm still needs the cluster")
			}
			return nil
		})
	}), nil
}
