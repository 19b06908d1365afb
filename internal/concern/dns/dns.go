// Package dns checks that the cluster's DNS answers, and keeps its pods on different nodes. kubeadm starts them all on
// the first node, and their anti-affinity counts only when one is scheduled, so evicting one is all that it takes.
package dns

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	SpreadDNS api.Reason = "SpreadDNS"
)

// evictionBackoff slows down while evictions do not help, as when the other nodes are full.
var evictionBackoff = engine.Backoff{First: 30 * time.Second, Longest: 24 * time.Hour, Factor: 4}

type facts struct {
	*concern.Node `json:"-"`
	evictions     *engine.Tries
	// surplus is a DNS pod that is due to move to a node that has none, or nil.
	surplus *corev1.Pod
}

// Concern is the room's.
func Concern() concern.Rule {
	var evictions engine.Tries
	return concern.Of[facts]{
		Name: "dns", Needs: concern.Healthy,
		Observe: func(ctx context.Context, n *concern.Node) facts { return observe(ctx, n, &evictions) }, Decide: facts.decide,
		Actions: engine.Actions[facts]{SpreadDNS: facts.spread},
	}
}

func observe(ctx context.Context, n *concern.Node, evictions *engine.Tries) facts {
	found := facts{Node: n, evictions: evictions}
	if client := n.Admin(); client != nil {
		// The next pass looks again, and the other facts say whether the cluster can be read.
		if surplus, settled, _ := Surplus(ctx, client); settled {
			*evictions = engine.Tries{}
		} else if !evictionBackoff.Pauses(*evictions, "") {
			found.surplus = surplus
		}
	}
	return found
}

// decide leaves the pods alone while versions move: their node is drained anyway, and another may lack their image.
func (n facts) decide(p *engine.Plan) {
	if n.surplus != nil && n.Cluster.Record.Addons.Compare(n.Cluster.Version) == 0 && n.State.Change == nil {
		p.Add(api.Act(SpreadDNS, "Evicting %s, so that DNS does not depend on one node.", n.surplus.Name))
	}
}

// spread does not fail: a refusal, such as a disruption budget's, must not keep the node from converging.
func (n facts) spread(ctx context.Context) error {
	*n.evictions = n.evictions.Then("", errors.New("the pods are not spread yet"))
	if err := n.WithOwnAPI(func(client *kube.Client) error { return client.Evict(ctx, *n.surplus) }); err != nil {
		n.Log.Warnf("%s stays where it is: %v", n.surplus.Name, err)
	}
	return nil
}
