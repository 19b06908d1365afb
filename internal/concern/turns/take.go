// Package turns has workers go out of service a few at a time. A worker cannot hold a Lease, so it asks on its own Node,
// and a control plane grants in a ledger that workers can only read.
//
// A room that drains or reboots a worker calls Take before it does, and is listed in Concern with a Need.
// A turn is kept on the Node alone, so it outlasts kills and reboots. It ends when the need has, and the Node is uncordoned.
package turns

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/store"
)

// key is a label, so that control planes need not list every Node, and the annotation that has the ticket.
const key = api.AnnotationPrefix + "turn"

// ticket is a worker's request. What it is for is the label's value.
type ticket struct {
	// ID tells it from the Node's earlier tickets, whose grants may still be in the ledger.
	ID string `json:"id"`
	// Most is the worker's upgrade.maxUnavailable.
	Most int `json:"most"`
}

func ticketOf(node corev1.Node) (t ticket, asks bool) {
	_, labelled := node.Labels[key]
	return t, labelled && json.Unmarshal([]byte(node.Annotations[key]), &t) == nil && t.ID != "" && t.Most > 0
}

// grants are the turns that are out.
type grants struct {
	// Holders has the ID of each one's ticket, by its name.
	Holders map[string]string `json:"holders,omitempty"`
}

var ledger = store.Ledger[grants]{Name: "kairos-kubeadm-turns"}

// Take is nil if this worker has its turn. Otherwise it has asked for one, and returns api.TurnAwaited as a decision.
// A worker has one turn, whatever for: a second room shares that of the first.
func Take(ctx context.Context, n *concern.Node, purpose api.Purpose) error {
	n.KeepReadingNode()
	return n.WithOwnAPI(func(client *kube.Client) error {
		node, err := client.Node(ctx, n.Name())
		if err != nil {
			return err
		}
		own, asked := ticketOf(node)
		if most := cmp.Or(n.Config.Upgrade.MaxUnavailable, 1); !asked || own.Most != most {
			if own.Most = most; !asked {
				own.ID = node.ResourceVersion
			}
			encoded, _ := json.Marshal(own) // A text and a number always encode.
			if err := client.Mark(ctx, n.Name(), map[string]any{key: cmp.Or(node.Labels[key], string(purpose))}, map[string]any{key: string(encoded)}); err != nil {
				return err
			}
		}
		wait, err := await(ctx, client, n.Name(), own)
		if wait != nil {
			return wait
		}
		return err
	})
}

// Awaited is for Observe: the wait of a worker that has asked and has not got its turn, or nil. A room that may wait for long
// decides on this in place of its action, which would be tried every two seconds.
func Awaited(ctx context.Context, n *concern.Node) (wait *api.Decision) {
	if n.Cluster.Node == nil {
		return nil
	}
	if own, asked := ticketOf(*n.Cluster.Node); asked && own.Most == cmp.Or(n.Config.Upgrade.MaxUnavailable, 1) {
		// After a failure, Take reports it.
		_ = n.WithOwnAPI(func(client *kube.Client) (err error) {
			wait, err = await(ctx, client, n.Name(), own)
			return err
		})
	}
	return wait
}

// await names no holder, or every worker that waits would write its status anew whenever a turn passes on.
func await(ctx context.Context, client *kube.Client, name string, own ticket) (*api.Decision, error) {
	page, err := ledger.Open(ctx, client)
	switch {
	case kube.Is(err, http.StatusForbidden), err == nil && len(page.Value.Holders) == 0:
		// Nodes get the right to read the ledger with the first grant.
		return api.Wait(api.TurnAwaited, "Waiting for a control plane to grant this worker a turn. If this lasts, see `status` there: "+
			"an older release or provider-kubeadm grants none. An upgrade needs no turn without upgrade.maxUnavailable, nor does `reboot --force`."), nil
	case err != nil, page.Value.Holders[name] == own.ID:
		return nil, err
	}
	return api.Wait(api.TurnAwaited, "Workers go out of service %d at a time, and it is another's turn. `status` on a control plane says whose.", own.Most), nil
}
