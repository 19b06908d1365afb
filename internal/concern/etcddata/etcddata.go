// Package etcddata guards etcd's data: a control plane serves no cluster but its own, and its data moves only to a version that can read it.
package etcddata

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	RecordCluster api.Reason = "RecordCluster"
	HoldKubelet   api.Reason = "HoldKubelet"
)

// Blocks.
const (
	EtcdDataLost api.Reason = "EtcdDataLost"
)

type facts struct {
	*concern.Node `json:"-"`
	// ClusterID is that of the cluster which this node's own API server answers for, or "" if that is not known.
	ClusterID string
}

// Concern is the room's.
var Concern = concern.Of[facts]{
	Name: "etcd data", Needs: concern.Seated, Gives: concern.OwnData,
	Observe: observe, Decide: facts.decide,
	Actions: engine.Actions[facts]{RecordCluster: facts.recordCluster, HoldKubelet: facts.holdKubelet},
}

func observe(ctx context.Context, n *concern.Node) facts {
	found := facts{Node: n}
	if n.Recorded() && n.IsControlPlane() {
		found.ClusterID, _ = n.ServedCluster(ctx) // APIError says why not.
	}
	return found
}

// servesAnotherCluster reports whether this node's API server answers for another cluster than the recorded one.
func (n facts) servesAnotherCluster() bool {
	member := n.State.Member
	return member != nil && member.ClusterID != "" && n.ClusterID != "" && n.ClusterID != member.ClusterID
}

// decide keeps a control plane from serving any cluster but its own.
func (n facts) decide(p *engine.Plan) {
	const wayOut = "If a disk is missing, mount it and reboot. Otherwise bring the other control planes back, and it gets their data by itself; " +
		"if this was the only one, run `kairos-kubeadm recover`."
	other := n.servesAnotherCluster()
	switch change := n.State.Change; {
	case change != nil && change.Upgrade.IsZero():
		// The settings on trial may be the cause, and they are undone next.
	case other && n.Found.EtcdPod != machine.Yes:
		p.Stop(api.Blocked(EtcdDataLost, "The external etcd holds another cluster than this node's, so the node changes nothing and holds no floating address. "+
			"Give etcd its data back."))
	case other || n.EtcdDataLost() && n.Kubelet.Wanted == machine.Yes:
		p.Stop(api.Act(HoldKubelet, "Stopping the kubelet, because etcd does not have this cluster's data."))
	case n.EtcdDataLost() && n.Found.EtcdDisowned:
		p.Stop(api.Blocked(EtcdDataLost, "etcd's data on this control plane is that of another cluster, as when it has started empty, so its kubelet is held. %s", wayOut))
	case n.EtcdDataLost():
		what := "etcd's data"
		if n.Found.EtcdMissing != "" {
			what += " (" + n.Found.EtcdMissing + ")"
		}
		p.Stop(api.Blocked(EtcdDataLost, "%s is gone from this control plane, so its kubelet is held: an empty etcd would be a second cluster. %s", what, wayOut))
	case n.State.Member.ClusterID == "" && n.ClusterID != "" && n.Cluster.APIError == "":
		p.Add(api.Act(RecordCluster, "Recording which cluster this control plane serves."))
	}
}

func (n facts) recordCluster(context.Context) error {
	if n.ClusterID == concern.NoNamespace {
		return errors.New("the cluster has no namespace kube-system")
	}
	return n.Remember(func(stored *state.Node) { stored.Member.ClusterID = n.ClusterID })
}

// holdKubelet leaves an etcd running whose files are gone, since it may hold the last copy. Another cluster must take no writes.
func (n facts) holdKubelet(ctx context.Context) error {
	other := n.servesAnotherCluster()
	if other {
		n.Log.Errorf("This node's API server answers for the cluster %s, and the node belongs to %s.", n.ClusterID, n.State.Member.ClusterID)
		if err := n.Disk.Write(filepath.Join(n.Files().EtcdData(), concern.Disowned), []byte(n.ClusterID+"\n"), 0o600); err != nil {
			return err
		}
	}
	if err := n.Units().Stop(ctx, systemd.Kubelet); err != nil || !other {
		return err
	}
	for _, component := range part.StaticPods[:2] {
		if err := n.KillContainer(ctx, component); err != nil {
			return err
		}
	}
	return nil
}

const (
	// identityChecked spares the API server, and its audit log, a request for each of keepalived's checks.
	identityChecked = paths.Run + "/identity-checked"
	identityLasts   = 15 * time.Second
)

// CheckAPIServer is nil if this node's API server is ready and serves the node's own cluster, and so may hold the floating address.
func CheckAPIServer(ctx context.Context, n *concern.Node) error {
	if err := n.CheckStaticPod(ctx, part.APIServer); err != nil {
		// Other data can only come in while it is not ready.
		_ = n.Disk.RemoveAll(identityChecked)
		return err
	}
	if info, err := n.Disk.Stat(identityChecked); err == nil && time.Since(info.ModTime()).Abs() < identityLasts {
		return nil
	}
	// A state that cannot be read names no cluster, and must not cost the cluster its address.
	if err := n.CheckOwnCluster(ctx); err != nil {
		return err
	}
	_ = n.Disk.Overwrite(identityChecked, nil, 0o600) // Without it, the next check asks again.
	return nil
}
