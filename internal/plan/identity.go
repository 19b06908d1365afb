package plan

import (
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine"
)

// Actions.
const (
	RecordCluster api.Reason = "RecordCluster"
	HoldKubelet   api.Reason = "HoldKubelet"
)

// EtcdDataLost reports whether a member's etcd lacks its cluster's data. It would
// found a second cluster with the same keys, or has, so its kubelet must not run.
func (f Facts) EtcdDataLost() bool {
	lost := f.Disk.EtcdData == machine.No || f.Disk.EtcdMissing != "" || f.Disk.EtcdDisowned
	return f.Joined() && f.Disk.ControlPlane == machine.Yes && f.Disk.EtcdPod == machine.Yes && lost
}

// ServesAnotherCluster reports whether this node's API server answers for another cluster than the recorded one.
func (f Facts) ServesAnotherCluster() bool {
	member := f.State.Member
	return member != nil && member.ClusterID != "" && f.Member.ClusterID != "" && f.Member.ClusterID != member.ClusterID
}

// etcdData keeps a control plane from serving any cluster but its own.
func (p *planner) etcdData() bool {
	const wayOut = "If a disk is missing, mount it and reboot. Otherwise run `kairos-kubeadm reset --force` and `apply` to rejoin, " +
		"or `restore` if this was the only control plane."
	other := p.ServesAnotherCluster()
	switch change := p.State.Change; {
	case change != nil && change.Upgrade.IsZero():
		// The settings on trial may be the cause, and they are undone next.
	case other && p.Disk.EtcdPod != machine.Yes:
		return p.stop(api.Blocked(EtcdDataLost, "The external etcd holds another cluster than this node's, so the node changes nothing and holds no floating address. "+
			"Give etcd its data back."))
	case other || p.EtcdDataLost() && p.Kubelet.Wanted == machine.Yes:
		return p.stop(api.Act(HoldKubelet, "Stopping the kubelet, because etcd does not have this cluster's data."))
	case p.EtcdDataLost() && p.Disk.EtcdDisowned:
		return p.stop(api.Blocked(EtcdDataLost, "etcd's data on this control plane is that of another cluster, as when it has started empty, so its kubelet is held. %s", wayOut))
	case p.EtcdDataLost():
		what := "etcd's data"
		if p.Disk.EtcdMissing != "" {
			what += " (" + p.Disk.EtcdMissing + ")"
		}
		return p.stop(api.Blocked(EtcdDataLost, "%s is gone from this control plane, so its kubelet is held: an empty etcd would be a second cluster. %s", what, wayOut))
	case p.State.Member.ClusterID == "" && p.Member.ClusterID != "" && p.Member.APIError == "":
		p.add(api.Act(RecordCluster, "Recording which cluster this control plane serves."))
	}
	return true
}
