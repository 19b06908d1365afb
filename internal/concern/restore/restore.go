// Package restore brings a cluster back from a backup, or from this node's own data, with this node as its only control plane.
package restore

import (
	"context"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	BeginRestore   api.Reason = "BeginRestore"
	FinishRestore  api.Reason = "FinishRestore"
	InstallRebuilt api.Reason = "InstallRebuilt"
)

// Room has what other rooms do for this one.
type Room struct {
	StartRuntime, StartVIP, ImportAll, ForgetEncryption, FreeEtcd concern.Work
	// FindAddress and JudgeClock set the node's facts of those.
	FindAddress, JudgeClock func(*concern.Node)
	// GiveUpSecrets takes the join secrets that were given up after the backup out of the restored cluster.
	GiveUpSecrets func(context.Context, *concern.Node, *kube.Client, state.JoinRecord) error
}

type facts struct {
	*concern.Node `json:"-"`
	room          *Room
}

// Concern lets no later one see a node that is half one cluster's and half another's.
func (r *Room) Concern() concern.Rule {
	return concern.Of[*facts]{
		Name: "restore", Needs: concern.Addressed, Gives: concern.NotRestoring,
		Observe: func(_ context.Context, n *concern.Node) *facts { return &facts{n, r} }, Decide: (*facts).decide,
		Actions: engine.Actions[*facts]{FinishRestore: (*facts).finishRestore, InstallRebuilt: (*facts).installRebuilt},
	}
}

func (n *facts) decide(p *engine.Plan) {
	switch restore := n.State.Restore; {
	case n.State.Rebuild != nil && !n.State.Rebuild.Installed:
		p.Stop(api.Act(InstallRebuilt, "Setting etcd's data aside, and putting the rebuilt data in its place."))
		return
	case restore == nil:
		return
	case n.Version.Compare(restore.Version) != 0:
		p.Stop(api.Blocked(concern.VersionMismatch, "A restore was begun with Kubernetes %s and this image has %s. Boot the %[1]s image to finish it.", restore.Version, n.Version))
		return
	case n.ClockError != "" && restore.HoldsKubelet():
		p.Stop(api.Wait(concern.ClockImplausible, "The clock says %s, which is %s. The restore goes on once it is right.", api.Day(n.Now), n.ClockError))
		return
	}
	p.Stop(api.Act(FinishRestore, "Restoring the cluster from a backup."))
}
