package reset

import (
	"context"
	"errors"
	"net/http"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// Actions.
const (
	DeleteRetired api.Reason = "DeleteRetired"
)

const (
	// retiredLabel is a worker's request that its Node be deleted.
	retiredLabel = api.AnnotationPrefix + "retired"
	// farewellLimit allows for a network that is late after a power cut.
	farewellLimit = 2 * time.Minute
)

// removeNode goes on without the cluster, since the secrets must go in any case. The record then says that the Node may be left.
func (n *facts) removeNode(ctx context.Context) error {
	// A running kubelet would register again.
	if err := n.Units().Stop(ctx, systemd.Kubelet); err != nil || n.Found.Kubeconfig == machine.No {
		return err
	}
	if record, err := state.RetiredFile.Load(n.Disk); err != nil || n.HoldsData() && !record.Withdrawn {
		// It was forced, and etcd may still list it. `remove-node` removes the two together.
		return err
	}
	n.Progress("Having the Node deleted.")
	err := n.WithOwnAPI(func(client *kube.Client) error {
		if !n.IsControlPlane() {
			return retry.Until(ctx, farewellLimit, 2*time.Second, func(ctx context.Context) error { return askForDeletion(ctx, client, n.Name()) })
		}
		for _, peer := range n.State.FormerPeers {
			client.Prefer(peer)
		}
		return retry.Until(ctx, farewellLimit, 2*time.Second, func(ctx context.Context) error { return client.DeleteNode(ctx, n.Name()) })
	})
	switch {
	case err == nil:
		return n.noteRetired(func(r *state.Retired) { r.Listed = false })
	case ctx.Err() != nil:
		return err
	}
	n.Log.Warnf("The Node was not deleted: %v", err)
	return nil
}

// askForDeletion is nil once the Node is gone.
func askForDeletion(ctx context.Context, client *kube.Client, name string) error {
	node, err := client.Node(ctx, name)
	if _, asked := node.Labels[retiredLabel]; err == nil && (!asked || !api.HasResetMark(node)) {
		err = client.Mark(ctx, name, map[string]any{retiredLabel: "true"}, map[string]any{api.ResetAnnotation: api.ResetMark(node)})
	}
	switch {
	case kube.Is(err, http.StatusNotFound):
		return nil
	case err == nil:
		return errors.New("no control plane has done it, as one of an older release or provider-kubeadm does not")
	}
	return err
}

type farewells struct {
	*concern.Node `json:"-"`
	Gone          []string
}

// Farewells has a control plane delete the Nodes of workers that have been retired.
var Farewells = concern.Of[farewells]{
	Name: "retired workers", Needs: concern.ClusterReadable,
	Observe: func(ctx context.Context, n *concern.Node) farewells {
		found := farewells{Node: n}
		for _, node := range n.NodesAsking(ctx, retiredLabel) {
			// The mark lapses if the machine has joined again before any control plane got round to it.
			if !kube.IsControlPlane(node) && api.HasResetMark(node) {
				found.Gone = append(found.Gone, node.Name)
			}
		}
		return found
	},
	Decide: func(n farewells, p *engine.Plan) {
		if len(n.Gone) > 0 {
			p.Add(api.Act(DeleteRetired, "Deleting the Node of %s, which has been retired.", api.Some(n.Gone)))
		}
	},
	Actions: engine.Actions[farewells]{DeleteRetired: func(n farewells, ctx context.Context) error {
		return n.WithOwnAPI(func(client *kube.Client) (failures error) {
			for _, name := range n.Gone {
				failures = errors.Join(failures, client.DeleteNode(ctx, name))
			}
			return failures
		})
	}},
}
