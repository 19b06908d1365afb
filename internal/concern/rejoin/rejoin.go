// Package rejoin gives a control plane a new etcd member, which gets its data from the others: when its own data is damaged,
// and when its cluster has gone on without it. The old data is set aside.
package rejoin

import (
	"context"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	RejoinEtcd    api.Reason = "RejoinEtcd"
	RecordLineage api.Reason = "RecordLineage"
)

type facts struct {
	*concern.Node `json:"-"`
	// Without is the node's cluster, if that goes on without it.
	Without *Peer
	// Unmounted says that etcd's whole directory is gone or would not last, as when its disk is missing.
	Unmounted bool
	rotating  func(*concern.Node) error
}

// Concern is the room's. rotating is an error while the node's keys are being replaced.
func Concern(rotating func(*concern.Node) error) concern.Rule {
	var asked engine.Tries
	return concern.Of[facts]{
		Name: "rejoin", Needs: concern.InPlace, Gives: concern.Seated,
		Observe: func(ctx context.Context, n *concern.Node) facts {
			found := observe(ctx, n, &asked)
			found.rotating = rotating
			return found
		},
		Decide:  facts.decide,
		Actions: engine.Actions[facts]{RejoinEtcd: facts.rejoin, RecordLineage: facts.recordLineage},
	}
}

func observe(ctx context.Context, n *concern.Node, asked *engine.Tries) facts {
	found, alone, whole := facts{Node: n}, len(n.State.FormerPeers) == 0, n.Etcd.Whole() && !n.EtcdDataLost()
	if !n.Etcd.Runs || n.State.Rejoin != nil || whole && (!alone || asked.Within("", aloneAsksEvery)) {
		return found
	}
	// A whole cluster gives way only at its own endpoint, and so not to a copy that is restored for a trial.
	if saidToSucceed(ctx, n) || !alone {
		found.Without = findWithout(ctx, n)
	} else {
		*asked = asked.Then("", nil)
	}
	if n.Found.EtcdData == machine.No {
		mount, err := n.Disk.MountOf(n.Files().Layout.EtcdDir)
		found.Unmounted = err != nil || mount.Volatile
	}
	return found
}

// cause is why the member must be replaced, or "".
func (n facts) cause() string {
	switch e := n.Etcd; {
	case n.Found.EtcdLogApart || n.Unmounted:
	case n.Without != nil && n.Without.Succeeds:
		return "the cluster has been recovered or restored without it"
	case n.Without != nil:
		return "it was retired while the machine was dead"
	case !e.OthersServe() || e.Own().Name == "":
		// Only what the others hold without it may be given up here.
	case e.Broken != "":
		return "its data was damaged: " + e.Broken
	case n.Found.EtcdData == machine.No:
		return "its data was gone"
	case n.Found.EtcdDisowned:
		return "its data was that of another cluster"
	case e.Odd:
		return "its data differed from that of the majority"
	}
	return ""
}

func (n facts) decide(p *engine.Plan) {
	switch cause := n.cause(); {
	case n.State.Rejoin != nil:
		p.Stop(api.Act(RejoinEtcd, "Replacing this node's etcd member."))
	case cause != "":
		p.Stop(n.UnlessFutile(api.Act(RejoinEtcd, "Replacing this node's etcd member, because %s.", cause), n.Found.EtcdDir))
	case n.Etcd.Own().Led && n.Cluster.ControlPlaneError == "" && n.State.Rebuild == nil && n.Cluster.Record.Lineage.Succeeds(n.State.Member.Lineage):
		p.Add(api.Act(RecordLineage, "Recording how often the cluster has been recovered or restored."))
	}
}

// recordLineage asks this node's own API server alone: the endpoint may lead to a cluster that has left it behind.
func (n facts) recordLineage(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error {
		record, err := concern.ReadRecord(ctx, client.At(n.Found.APIAddress))
		if err != nil || !record.Lineage.Succeeds(n.State.Member.Lineage) {
			return err
		}
		return n.Remember(func(stored *state.Node) { stored.Member.Lineage = record.Lineage })
	})
}
