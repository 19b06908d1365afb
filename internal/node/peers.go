package node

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
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/utils/retry"
)

// isThisMachine reports whether a name or an address stands for this machine.
func (s *Node) isThisMachine(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	addresses, _ := s.machine.Network.Lookup(ctx, name)
	return slices.ContainsFunc(addresses, s.machine.HasAddress)
}

// askPeers probes the other control planes that the config lists, or that stayed when this node was reset.
func (s *step) askPeers(ctx context.Context) []plan.PeerDoor {
	addresses := domain.Distinct(slices.Concat(s.config.Peers, s.State.FormerPeers))
	doors := make([]plan.PeerDoor, len(addresses))
	var probes sync.WaitGroup
	for i, address := range addresses {
		probes.Go(func() {
			name, _, _ := net.SplitHostPort(address)
			if s.isThisMachine(ctx, name) {
				return
			}
			result := discovery.Probe(ctx, s.machine.Network, address, s.config.Token.BootstrapToken(), nil)
			if result.Door == discovery.DoorSilent && s.answers(ctx, name, kubeletPort) {
				// Only a member runs a kubelet. Its API server may be down for want of this very node's vote.
				result = discovery.Result{Door: discovery.DoorBusy, Err: errors.New("it runs a kubelet, but no API server")}
			}
			doors[i] = plan.PeerDoor{Address: address, Door: result.Door, Error: errorText(result.Err)}
		})
	}
	probes.Wait()
	return slices.DeleteFunc(doors, func(door plan.PeerDoor) bool { return door.Address == "" })
}

// standIn is the peer to join through when the endpoint is this very machine, or "".
func (s *step) standIn(ctx context.Context, peers []plan.PeerDoor) string {
	i := slices.IndexFunc(peers, func(peer plan.PeerDoor) bool { return peer.Door == discovery.DoorOurs })
	if i < 0 || !s.config.Role.IsControlPlane() || !s.isThisMachine(ctx, s.config.Endpoint.Host) {
		return ""
	}
	return peers[i].Address
}

// standInFor has peer answer at the endpoint, which kubeadm insists on, until
// this node's etcd member has been added. Then its own API server needs the port.
func (s *step) standInFor(ctx context.Context, peer string) (stop func(), err error) {
	stopForwarding, err := s.machine.Network.Forward(ctx, s.config.Endpoint.Port, peer)
	if err != nil {
		return nil, fmt.Errorf("answer for %s at the endpoint: %w", peer, err)
	}
	last := staticpod.Path(paths.Manifests, part.Etcd)
	if s.files().Layout.EtcdDir == "" {
		last = paths.KubeletConfig
	}
	return inBackground(ctx, func(ctx context.Context) {
		defer stopForwarding()
		_ = retry.Until(ctx, time.Hour, 100*time.Millisecond, func(context.Context) error {
			if s.machine.Disk.Exists(last) != machine.Yes {
				return errors.New("kubeadm still needs the cluster")
			}
			return nil
		})
	}), nil
}
