package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/host"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/utils/forward"
	"kairos-kubeadm/utils/retry"
)

// isThisMachine reports whether a name or an address stands for this machine.
func isThisMachine(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupHost(ctx, name)
	return slices.ContainsFunc(addresses, host.HasAddress)
}

// askPeers probes the other control planes that the config lists, or that stayed when this node was reset.
func (s *step) askPeers(ctx context.Context) []plan.PeerDoor {
	addresses := domain.Distinct(slices.Concat(s.config.Peers, s.State.FormerPeers))
	doors := make([]plan.PeerDoor, len(addresses))
	var probes sync.WaitGroup
	for i, address := range addresses {
		probes.Go(func() {
			name, _, _ := net.SplitHostPort(address)
			if isThisMachine(ctx, name) {
				return
			}
			result := discovery.Probe(ctx, address, s.config.Token.BootstrapToken(), nil)
			if result.Door == discovery.DoorSilent && answers(ctx, name, kubeletPort) {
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
	if i < 0 || !s.config.Role.IsControlPlane() || !isThisMachine(ctx, s.config.Endpoint.Host) {
		return ""
	}
	return peers[i].Address
}

// standInFor has peer answer at the endpoint, which kubeadm insists on, until
// this node's etcd member has been added. Then its own API server needs the port.
func (s *step) standInFor(ctx context.Context, peer string) (stop func(), err error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", ":"+strconv.Itoa(s.config.Endpoint.Port))
	if err != nil {
		return nil, fmt.Errorf("answer for %s at the endpoint: %w", peer, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	last := staticpod.Path(paths.Manifests, part.Etcd)
	if s.files().Layout.EtcdDir == "" {
		last = paths.KubeletConfig
	}
	var running sync.WaitGroup
	running.Go(func() { forward.Serve(ctx, listener, peer) })
	running.Go(func() {
		defer cancel()
		_ = retry.Until(ctx, time.Hour, 100*time.Millisecond, func(context.Context) error {
			if exists(last) != plan.Yes {
				return errors.New("kubeadm still needs the cluster")
			}
			return nil
		})
	})
	return func() { cancel(); running.Wait() }, nil
}
