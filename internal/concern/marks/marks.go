// Package marks gives the Node the labels and taints of the node section.
package marks

import (
	"context"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/utils/retry"
)

// Actions.
const (
	MarkNode api.Reason = "MarkNode"
)

type facts struct {
	*concern.Node `json:"-"`
	Pending       bool
	// Taints are the changes that a worker may not make, as kubectl takes them.
	Taints []string
}

// Concern is the room's.
var Concern = concern.Of[facts]{
	Name: "marks", Needs: concern.ClusterReadable,
	Observe: observe, Decide: facts.decide,
	Actions: engine.Actions[facts]{MarkNode: facts.markNode},
}

func observe(_ context.Context, n *concern.Node) facts {
	found := facts{Node: n}
	if n.Cluster.Node == nil {
		return found
	}
	open := compare(*n.Cluster.Node, wanted(n))
	if found.Pending = open.pending(n.IsControlPlane()); open.pending(true) {
		n.KeepReadingNode()
	}
	if !n.IsControlPlane() {
		for _, taint := range open.remove {
			found.Taints = append(found.Taints, taint.String()+"-")
		}
		for _, taint := range open.add {
			found.Taints = append(found.Taints, taint.String())
		}
	}
	return found
}

func wanted(n *concern.Node) marks { return marks{n.Config.Node.Labels, n.Config.Node.Taints} }

func (n facts) decide(p *engine.Plan) {
	if !n.Configured() {
		return
	}
	if n.Pending {
		p.Add(api.Act(MarkNode, "Setting the Node's labels and taints."))
	}
	if taints := n.Taints; len(taints) > 0 {
		p.Note("A worker may not change its own taints. To match node.taints, run: kubectl taint node %s --overwrite %s", n.Name(), strings.Join(taints, " "))
	}
}

func (n facts) markNode(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error {
		// A Node that has just registered is being written by others too.
		return retry.Until(ctx, 10*time.Second, 200*time.Millisecond, func(ctx context.Context) error {
			node, err := client.Node(ctx, n.Name())
			if err != nil {
				return err
			}
			return compare(node, wanted(n.Node)).write(ctx, client, n.IsControlPlane())
		})
	})
}
