// Package disk keeps a node that cannot read its own files from changing anything, and watches the room that is left.
package disk

import (
	"context"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

// Actions.
const (
	SetAsideState api.Reason = "SetAsideState"
	FreeDisk      api.Reason = "FreeDisk"
)

// Waits.
const (
	FactsUnknown api.Reason = "FactsUnknown"
)

// Blocks.
const (
	StateUnreadable api.Reason = "StateUnreadable"
	DiskFull        api.Reason = "DiskFull"
	DiskReadOnly    api.Reason = "DiskReadOnly"
)

type facts struct {
	*concern.Node `json:"-"`
	Places        []Place
	// Spare are the files of ours that may go from a full disk, those that matter least first.
	Spare []string
}

// Concern is the room's.
func Concern() concern.Rule {
	var filling largest
	return concern.Of[facts]{
		Name: "disk", Gives: concern.StateReadable,
		Observe: func(ctx context.Context, n *concern.Node) facts { return observe(ctx, n, &filling) }, Decide: facts.decide, Judge: facts.judge,
		Actions: engine.Actions[facts]{SetAsideState: facts.setAsideState, FreeDisk: facts.free},
	}
}

func (n facts) decide(p *engine.Plan) {
	if len(n.Spare) > 0 {
		p.Add(api.Act(FreeDisk, "Deleting older backups and snapshots from the full disk.").With(n.Spare))
	}
	switch {
	case n.StateDamaged:
		p.Stop(n.UnlessFutile(api.Act(SetAsideState, "Setting aside the damaged %s; the node is then taken over as it is.", paths.State), paths.StateDir))
	case n.StateError != "":
		p.Stop(api.Blocked(StateUnreadable, "%s. Until then the node is left as it is.", n.StateError))
	case n.Found.Kubeconfig == machine.Unknown || n.Found.ControlPlane == machine.Unknown || n.Found.EtcdData == machine.Unknown:
		p.Stop(api.Wait(FactsUnknown, "Cannot read /etc/kubernetes or etcd's directory, so nothing is changed. Check the disk."))
	}
}

func (n facts) setAsideState(context.Context) error {
	return n.Repair(api.Repaired{Reason: SetAsideState, Message: "The damaged " + paths.State + " was set aside, and the node taken over as it was."}, func() error {
		return n.Files().SetAside([]string{paths.State}, false)
	})
}
