// Package repair keeps etcd within its quota, and has the command that mends what waits for a person's word and loses nothing.
package repair

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	Repair api.Reason = "Repair"
)

// Command is the room's. trustClock takes the operator's word for the clock, and reports whether certificates were waiting for it.
func Command(trustClock func(*concern.Node) (bool, error)) concern.Command {
	return concern.Command{
		Name: api.Repair, Fit: fit, Check: check, Action: Repair, Message: "Repairing this node.", WaitsFor: []api.Reason{engine.LockHeld},
		Run: func(ctx context.Context, n *concern.Node, r *engine.Request) error {
			if trusted, err := trustClock(n); trusted || err != nil {
				r.Result(api.Outcome{Changed: trusted, Text: "The clock is taken as right, and the certificates from its future are dated anew."})
				return err
			}
			return run(ctx, n, r)
		},
	}
}

func fit(n *concern.Node, _ api.Request) error {
	switch {
	case !n.InService() && !n.Joined() && len(n.Repairs.Latest) == 0:
		return errors.New("run this on a member of a cluster")
	case n.State.Change != nil && len(manifestsToWrite(n)) > 0:
		return errors.New("an upgrade or a change is under way, which puts its files back by itself; see `kairos-kubeadm status`")
	}
	return nil
}

func manifestsToWrite(n *concern.Node) []part.Name {
	if !n.InService() || !n.IsControlPlane() {
		return nil
	}
	damaged, missing := n.BadManifests()
	return slices.Concat(damaged, missing)
}

// check notes the manifests, so that a service which is killed half-way finishes those.
func check(_ context.Context, n *concern.Node, r *engine.Request) error {
	return r.Stage(manifestsToWrite(n))
}

func run(ctx context.Context, n *concern.Node, r *engine.Request) error {
	if n.Futile {
		r.Result(api.Outcome{Changed: true, Text: "Repairs that were stopped are tried again."})
		return state.RepairsFile.Update(n.Disk, func(all *state.Repairs) { all.Forgiven = all.Total() })
	}
	if !n.InService() || !n.IsControlPlane() {
		return nil
	}
	var manifests []part.Name
	if err := json.Unmarshal(r.Staged, &manifests); err != nil {
		return err
	}
	if len(manifests) > 0 {
		r.Result(api.Outcome{Changed: true, Text: "The manifests are written anew."})
		if err := rewrite(ctx, n, manifests); err != nil {
			return err
		}
	}
	cluster, err := n.OwnEtcd()
	if cluster == nil {
		return err
	}
	full := cluster.Survey(ctx, n.Name()).Raised(etcd.NoSpace)
	if !full && len(manifests) > 0 {
		return nil
	}
	if r.Result(api.Outcome{Changed: true, Text: "etcd takes no more space than its present data needs."}); full {
		// No Lease can be written, and no other control plane can have begun anything without one.
		return shrink(ctx, n, cluster)
	}
	return n.WithAdmin(func(admin concern.Admin) error {
		return n.Exclusively(ctx, admin, everyMember, func(ctx context.Context) error { return shrink(ctx, n, cluster) })
	})
}
