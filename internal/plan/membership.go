package plan

import (
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/machine"
)

// SilenceBeforeInit is how long the endpoint must stay silent before a cluster is founded.
const SilenceBeforeInit = 15 * time.Second

// membership gets a node into its cluster. The rules after it see only recorded members.
func (p *planner) membership() bool {
	switch {
	case p.State.Intent != nil:
		return p.stop(p.unfinishedEntry())
	case p.Joined() && p.State.Member == nil:
		return p.stop(api.Act(Adopt, "Taking over this node as it is."))
	case p.Joined():
		return true
	case p.Disk.EtcdData == machine.Yes || p.Disk.ControlPlane == machine.Yes:
		// Data that no intent of ours covers is never moved, whatever else is missing.
		return p.stop(api.Blocked(OrphanedData, "This machine has etcd data or control-plane manifests, but no /etc/kubernetes/kubelet.conf. "+
			"Restore /etc/kubernetes, or delete the data with `kairos-kubeadm reset --force`."))
	case p.Config.Role == domain.RoleInit && p.State.Member != nil && p.Entry.Door != discovery.DoorOurs:
		// Its etcd may be external, or on a disk that is missing.
		return p.stop(api.Blocked(OrphanedData, "This machine was a member, but /etc/kubernetes is gone and its cluster does not answer, so none is founded. "+
			"Restore /etc/kubernetes or a backup, or start anew with `kairos-kubeadm reset --force`."))
	case p.Config.Role == domain.RoleInit && !p.Config.NeverFound:
		return p.stop(p.enter(p.found()))
	}
	return p.stop(p.enter(p.join()))
}

// found decides for an init node with nothing on disk. It must never make a second cluster.
func (p *planner) found() *api.Decision {
	entry, endpoint := p.Entry, p.Config.Endpoint
	switch {
	case entry.Door == discovery.DoorOurs || entry.Door == discovery.DoorWrongCA:
		return p.join()
	case entry.Door == discovery.DoorForeign:
		return api.Blocked(ForeignCluster, "A cluster that does not know this cluster_token answers at %s, so none is founded. "+
			"Correct control_plane_host or cluster_token.", endpoint)
	case entry.Door == discovery.DoorBusy:
		return api.Wait(LookingForCluster, "Something answers at %s, but not yet as a cluster: %s.", endpoint, entry.Error)
	case entry.Door != discovery.DoorSilent:
		return p.noNetwork()
	}
	for _, door := range []discovery.Door{discovery.DoorOurs, discovery.DoorForeign, discovery.DoorBusy, discovery.DoorUnknown} {
		if i := slices.IndexFunc(entry.Peers, func(peer PeerDoor) bool { return peer.Door == door }); i >= 0 {
			return p.peerAnswers(entry.Peers[i])
		}
	}
	if (!entry.OwnAddress || len(entry.Peers) > 0) && entry.SilentFor < SilenceBeforeInit {
		return api.Wait(LookingForCluster, "Making sure that no cluster answers at %s before founding one.", endpoint)
	}
	return api.Act(Init, "Founding the cluster with kubeadm init.")
}

func (p *planner) peerAnswers(peer PeerDoor) *api.Decision {
	switch peer.Door {
	case discovery.DoorOurs:
		return api.Wait(EndpointUnreachable, "This node's cluster runs at %s, but does not answer at %s, so none is founded. "+
			"The node joins once the endpoint leads to that cluster.", peer.Address, p.Config.Endpoint)
	case discovery.DoorForeign:
		return api.Blocked(ForeignCluster, "A cluster that does not know this cluster_token answers at the peer %s, so none is founded. Correct peers or cluster_token.", peer.Address)
	default:
		return api.Wait(LookingForCluster, "No cluster is founded while the peer %s may belong to one: %s. "+
			"If that cluster has lost its quorum, restore it; if it is gone, reset the peer.", peer.Address, peer.Error)
	}
}

func (p *planner) noNetwork() *api.Decision {
	return api.Wait(NetworkNotReady, "Cannot reach %s: %s. If this lasts, check the network, DNS and control_plane_host.", p.Config.Endpoint, p.Entry.Error)
}

func (p *planner) join() *api.Decision {
	entry, endpoint := p.Entry, p.Config.Endpoint
	ahead := !entry.OldestAPIServer.IsZero() && entry.OldestAPIServer.Minor < p.Version.Minor
	otherMinor := !entry.Version.IsZero() && entry.Version.Minor != p.Version.Minor
	switch {
	case entry.Door == discovery.DoorUnknown:
		return p.noNetwork()
	case entry.Door == discovery.DoorSilent:
		return api.Wait(EndpointUnreachable, "No API server answers at %s: %s. If the init node is up, check control_plane_host and the network.", endpoint, entry.Error)
	case entry.Door == discovery.DoorForeign:
		return api.Wait(TokenRejected, "The cluster at %s does not know this node's token. Unless it is just starting, "+
			"make cluster_token the same as on its control planes.", endpoint)
	case entry.Door == discovery.DoorWrongCA:
		return api.Blocked(CAMismatch, "The cluster at %s has another CA than the pinned one: %s. Correct security.caHash (or caCertHashes), or the endpoint.", endpoint, entry.Error)
	case entry.Door == discovery.DoorBusy:
		return api.Wait(ClusterNotReady, "The cluster at %s is still starting: %s.", endpoint, entry.Error)
	case entry.Missing != "":
		return api.Wait(ClusterNotReady, "The cluster at %s is not ready for this node: %s. If this lasts, see `status` on a control plane.", endpoint, entry.Missing)
	case p.Config.Role.IsControlPlane() && (ahead || otherMinor) && entry.Namesake.Listed && MayRetire(entry.Namesake) == nil:
		// The others' upgrade waits for the dead member, and this node's join waits for their upgrade.
		return api.Act(RetireFormerSelf, "Removing what the cluster still holds of this machine from before it was wiped.")
	case ahead:
		return api.Wait(ControlPlanesNotUpgraded, "This image has Kubernetes %s and an API server runs %s, which a kubelet may not be ahead of. "+
			"Upgrade the control planes, or boot an image of their version.", p.Version, entry.OldestAPIServer)
	case entry.Namesake.AnswersAt != "":
		return MayRetire(entry.Namesake)
	case p.Config.Role == domain.RoleWorker && entry.Namesake.Ready:
		// A worker may not delete the Node, and kubeadm refuses one that is Ready.
		return api.Wait(StaleNode, "A Node named %s is still Ready. If it was this machine before a wipe, that ends within a minute.", entry.Namesake.Name)
	case p.Config.Role == domain.RoleWorker:
		return api.Act(JoinWorker, "Joining %s as a worker.", endpoint)
	case otherMinor:
		return api.Blocked(VersionMismatch, "The cluster runs %s and this image has %s. Boot an image of the cluster's version to join as a control plane.", entry.Version, p.Version)
	}
	return api.Act(JoinControlPlane, "Joining %s as a control plane.", endpoint)
}

// served reports whether an unfinished init or join may have left something of value.
func (p *planner) served() machine.Answer {
	intent := p.State.Intent
	switch {
	case intent.Served:
		return machine.Yes
	case intent.Cluster.Role == domain.RoleInit && p.Disk.EtcdUnborn:
		return machine.No
	case p.Disk.KubeletCertificate == machine.Yes:
		return machine.Yes
	case intent.Cluster.Role == domain.RoleControlPlane && p.Disk.EtcdData == machine.Yes:
		// It may hold a vote in etcd. Only the cluster can say, and ResumeJoin asks it.
		return machine.Unknown
	}
	return p.Disk.KubeletCertificate
}

// unfinishedEntry resumes an init or join where it can. It starts over only if the node
// never served, and the config has changed, files are damaged, or a cluster has turned up.
func (p *planner) unfinishedEntry() *api.Decision {
	intent := p.State.Intent
	founding, unserved := intent.Cluster.Role == domain.RoleInit, p.served() == machine.No
	damaged := len(p.Disk.Torn) > 0 || p.Disk.EtcdUnborn
	if unserved && (fingerprint.Of(*p.Config) != intent.File || damaged || founding && p.Entry.foundCluster()) {
		return api.Act(SetAsideUnfinished, "Setting aside what an unfinished init or join left, to start over.")
	}
	if !founding {
		return api.Act(ResumeJoin, "Resuming the join of %s.", p.Config.Endpoint)
	}
	// The silence that allowed this init may be long past. What is busy at the endpoint may be this node's own API server.
	if again := p.found(); unserved && again.Kind != api.KindAct && (p.Entry.Door != discovery.DoorBusy || p.Disk.ControlPlane != machine.Yes) {
		return again
	}
	return api.Act(ResumeInit, "Resuming kubeadm init.")
}

func (e Entry) foundCluster() bool {
	isCluster := func(door discovery.Door) bool {
		return door == discovery.DoorOurs || door == discovery.DoorForeign || door == discovery.DoorWrongCA
	}
	return isCluster(e.Door) || slices.ContainsFunc(e.Peers, func(peer PeerDoor) bool { return isCluster(peer.Door) })
}
