package turns

import (
	"context"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	GrantTurns api.Reason = "GrantTurns"
	ReturnTurn api.Reason = "ReturnTurn"
)

// Need reports whether a room wants a turn or is using one. It must hold from before Take until the node is fit for pods again,
// also across a reboot.
type Need func(*concern.Node) bool

type holder struct {
	*concern.Node `json:"-"`
	// Spent says that the Node has a ticket which no room needs.
	Spent bool
}

// Concern gives a worker's turn back, and withdraws a request that has been called off.
func Concern(needs map[api.Purpose]Need) concern.Rule {
	return concern.Of[holder]{
		Name: "own turn", Needs: concern.Healthy, Decide: holder.decide,
		Actions: engine.Actions[holder]{ReturnTurn: holder.giveBack},
		Observe: func(_ context.Context, n *concern.Node) holder {
			if n.Cluster.Node == nil {
				return holder{Node: n}
			}
			purpose, asked := n.Cluster.Node.Labels[key]
			if asked {
				n.KeepReadingNode()
			}
			need := needs[api.Purpose(purpose)]
			return holder{n, asked && (need == nil || !need(n))}
		},
	}
}

func (n holder) decide(p *engine.Plan) {
	// A reboot may have shared the turn of another room.
	if n.Spent && !n.Cluster.Cordoned && n.State.Member.Reboot == nil {
		p.Add(api.Act(ReturnTurn, "Giving this worker's turn back."))
	}
}

func (n holder) giveBack(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error { return tearUp(ctx, client, n.Name()) })
}

func tearUp(ctx context.Context, client *kube.Client, name string) error {
	return client.Mark(ctx, name, map[string]any{key: nil}, map[string]any{key: nil})
}
