// Package disk keeps a node that cannot read its own files from changing anything.
package disk

import (
	"context"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

// Waits.
const (
	FactsUnknown api.Reason = "FactsUnknown"
)

// Blocks.
const (
	StateUnreadable api.Reason = "StateUnreadable"
)

type facts struct {
	*concern.Node `json:"-"`
}

// Concern is the room's.
var Concern = concern.Of[facts]{
	Name: "disk", Gives: concern.StateReadable,
	Observe: func(_ context.Context, n *concern.Node) facts { return facts{n} }, Decide: facts.decide,
}

func (n facts) decide(p *engine.Plan) {
	switch {
	case n.StateError != "":
		p.Stop(api.Blocked(StateUnreadable, "%s. Until then the node is left as it is.", n.StateError))
	case n.Found.Kubeconfig == machine.Unknown || n.Found.ControlPlane == machine.Unknown || n.Found.EtcdData == machine.Unknown:
		p.Stop(api.Wait(FactsUnknown, "Cannot read /etc/kubernetes or etcd's directory, so nothing is changed. Check the disk."))
	}
}
