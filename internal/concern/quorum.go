package concern

import (
	"slices"
	"strings"

	"kairos-kubeadm/internal/api"
)

// Peer is one of the control planes: an etcd voter or, with external etcd, an API server.
type Peer struct {
	Name string
	// Healthy says that both its etcd member and its API server answer, and that it is not about to reboot.
	Healthy bool
	// Self marks the node that asks.
	Self bool
}

func quorum(voters int) int { return voters/2 + 1 }

// sortPeers counts the healthy peers other than the one that asks, and names the rest of the others.
func sortPeers(peers []Peer) (healthy int, down []string) {
	for _, peer := range peers {
		switch {
		case peer.Self:
		case peer.Healthy:
			healthy++
		default:
			down = append(down, peer.Name)
		}
	}
	return healthy, down
}

func unhealthy(down []string, consequence string) *api.Decision {
	return api.Wait(ClusterUnhealthy, "%s does not answer, and %s. If this lasts, bring it back, or retire it with `kairos-kubeadm remove-node`.",
		strings.Join(down, ", "), consequence)
}

// MayRestart is nil if this control plane may restart its components: all the
// others are well, or enough of them to keep quorum without it.
func MayRestart(peers []Peer) *api.Decision {
	if healthy, down := sortPeers(peers); len(down) > 0 && healthy < quorum(len(peers)) {
		return unhealthy(down, "restarting this control plane too would stop the cluster")
	}
	return nil
}

// MayJoin is nil if a control plane may be added. kubeadm needs every member to answer.
func MayJoin(peers []Peer) *api.Decision {
	if _, down := sortPeers(peers); len(down) > 0 {
		return unhealthy(down, "a control plane joins only a healthy cluster")
	}
	return nil
}

// MayLeave is nil if the cluster keeps its data and its quorum without this control plane.
func MayLeave(peers []Peer) *api.Decision {
	healthy, down := sortPeers(peers)
	remaining := healthy + len(down)
	switch {
	case remaining == 0:
		return api.Blocked(ChangeRefused, "this is the last control plane, so resetting it deletes the cluster")
	case !slices.ContainsFunc(peers, func(p Peer) bool { return p.Self }):
		return nil
	case healthy < quorum(remaining):
		return api.Blocked(ChangeRefused, "%s does not answer, so etcd would have no quorum without this node", strings.Join(down, ", "))
	}
	return nil
}

// HasQuorum is nil if etcd can agree on the removal of a dead member.
func HasQuorum(peers []Peer) *api.Decision {
	healthy, down := sortPeers(peers)
	if healthy+len(down) < len(peers) {
		// The node that asks has just read from etcd.
		healthy++
	}
	if healthy < quorum(len(peers)) {
		return unhealthy(down, "no member is removed without quorum")
	}
	return nil
}

// Indispensable reports whether the cluster has no API without the control
// plane that asks, so that no other can take its turn while it is silent.
// A peer that is down counts, since it may come back.
func Indispensable(peers []Peer, externalEtcd bool) bool {
	healthy, down := sortPeers(peers)
	others := healthy + len(down)
	if externalEtcd {
		return others == 0
	}
	return others < quorum(len(peers))
}
