package membership

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// Actions.
const (
	RetireNode    api.Reason = "RetireNode"
	TakeSeat      api.Reason = "TakeSeat"
	ForgetRetired api.Reason = "ForgetRetired"
)

const (
	// leastWatch is how long this service must itself have seen a machine dead, whatever the clock says.
	leastWatch = 10 * time.Minute
	// mostRetired keeps the record small.
	mostRetired = 1000
)

type retirement struct {
	facts
	// Dead is a machine that is due to be retired, or nil.
	Dead *corev1.Node `json:"-"`
	// Back are those that have been, and are members again.
	Back []string
}

// Retirement removes the machines that stay dead for retireAfter, and takes back those that return.
func Retirement() concern.Rule {
	watched := map[string]time.Time{}
	return concern.Of[retirement]{
		Name: "retirement", Needs: concern.Healthy, Decide: retirement.decide,
		Observe: func(ctx context.Context, n *concern.Node) retirement { return observeDead(ctx, n, watched) },
		Actions: engine.Actions[retirement]{RetireNode: retirement.retireDead, TakeSeat: retirement.takeSeat, ForgetRetired: retirement.forget},
	}
}

func observeDead(ctx context.Context, n *concern.Node, watched map[string]time.Time) retirement {
	found, after, client := retirement{facts: facts{Node: n}}, n.Config.RetireAfter, n.Admin()
	before := maps.Clone(watched)
	if clear(watched); client == nil || after == 0 && len(n.Cluster.Record.Retired) == 0 {
		return found
	}
	// After a failure, the watch begins anew.
	_ = client.EachNode(ctx, func(node corev1.Node) {
		if controlPlane, retired := n.Cluster.Record.Retired[node.Name]; retired && kube.NotReady(node) == "" && controlPlane == kube.IsControlPlane(node) {
			found.Back = append(found.Back, node.Name)
		}
		if since := kube.SilentSince(node); after > 0 && !since.IsZero() && node.Name != n.Name() {
			watched[node.Name] = cmp.Or(before[node.Name], time.Now())
			if n.Now.Sub(since) > after && time.Since(watched[node.Name]) > leastWatch && found.Dead == nil && !found.answers(ctx, node) {
				found.Dead = &node
			}
		}
	})
	return found
}

// answers spares a machine that runs and only has no API to report to.
func (n retirement) answers(ctx context.Context, node corev1.Node) bool {
	found, err := n.observeMachine(ctx, n.Admin(), node.Name)
	return err != nil || MayRetire(found) != nil
}

func (n retirement) decide(p *engine.Plan) {
	controlPlane, retired := n.Cluster.Record.Retired[n.Name()]
	// A settled worker seldom reads its Node.
	gone := n.Cluster.Node == nil && n.Cluster.NotReady != ""
	switch {
	case n.State.Member.SeatOwed || retired && (gone || controlPlane && n.Cluster.Node != nil && !kube.IsControlPlane(*n.Cluster.Node)):
		p.Add(api.Act(TakeSeat, "Taking this node's place in the cluster again."))
	case n.Dead != nil:
		p.Add(api.Act(RetireNode, "Retiring %s, which has been dead for longer than retireAfter.", n.Dead.Name))
	case len(n.Back) > 0:
		p.Add(api.Act(ForgetRetired, "Noting that %s is back.", api.Some(n.Back)))
	}
}

func (n retirement) retireDead(ctx context.Context) error {
	name := n.Dead.Name
	return n.WithAdmin(func(admin concern.Admin) error {
		// First, or the machine would not know that it may come back.
		if err := concern.UpdateRecord(ctx, admin.Client, func(record *concern.Record) {
			if record.Retired == nil {
				record.Retired = map[string]bool{}
			}
			if len(record.Retired) < mostRetired || kube.IsControlPlane(*n.Dead) {
				record.Retired[name] = kube.IsControlPlane(*n.Dead)
			}
		}); err != nil {
			return err
		}
		repair := api.Repaired{Reason: RetireNode, Message: fmt.Sprintf("%s was retired, as it had been dead since %s. It joins again if it comes back.", name, api.Day(kube.SilentSince(*n.Dead)))}
		return n.retire(ctx, admin, name, false, func(remove func() error) error { return n.Repair(repair, remove) })
	})
}

func (n retirement) forget(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error {
		return concern.UpdateRecord(ctx, client, func(record *concern.Record) {
			maps.DeleteFunc(record.Retired, func(name string, _ bool) bool { return slices.Contains(n.Back, name) })
		})
	})
}

// takeSeat restarts a kubelet whose Node is gone, since it registers only as it starts.
func (n retirement) takeSeat(ctx context.Context) error {
	if n.Cluster.Node == nil {
		if err := n.Units().Restart(ctx, systemd.Kubelet); err != nil {
			return err
		}
	}
	if err := n.WithOwnAPI(func(client *kube.Client) error {
		var node corev1.Node
		err := retry.Until(ctx, n.HealthLimit(), time.Second, func(ctx context.Context) (err error) {
			node, err = client.Node(ctx, n.Name())
			return err
		})
		if err == nil && !n.Version.AtLeast(34) {
			err = client.NoteCRISocket(ctx, n.Name(), n.Runtime().URL())
		}
		if err != nil || !n.IsControlPlane() || kube.IsControlPlane(node) {
			return err
		}
		documents, err := n.PhaseDocuments(n.Config, n.Cluster.Live.Cluster, nil)
		if err != nil {
			return err
		}
		if taints := n.Config.NodeDocument().Get("nodeRegistration", "taints"); taints != nil {
			documents.Init.Set(taints, "nodeRegistration", "taints")
		}
		return n.Phase(ctx, documents, "mark-control-plane")
	}); err != nil {
		return err
	}
	return n.Remember(func(stored *state.Node) { stored.Member.SeatOwed = false })
}
