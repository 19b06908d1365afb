// Package disk keeps a node that cannot read its own files from changing anything, and watches the room that is left.
package disk

import (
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
	DiskFull        api.Reason = "DiskFull"
	DiskReadOnly    api.Reason = "DiskReadOnly"
)

type facts struct {
	*concern.Node `json:"-"`
	Places        []Place
}

// Concern is the room's.
var Concern = concern.Of[facts]{
	Name: "disk", Gives: concern.StateReadable,
	Observe: observe, Decide: facts.decide, Judge: facts.judge,
}

func (n facts) decide(p *engine.Plan) {
	switch {
	case n.StateError != "":
		p.Stop(api.Blocked(StateUnreadable, "%s. Until then the node is left as it is.", n.StateError))
	case n.Found.Kubeconfig == machine.Unknown || n.Found.ControlPlane == machine.Unknown || n.Found.EtcdData == machine.Unknown:
		p.Stop(api.Wait(FactsUnknown, "Cannot read /etc/kubernetes or etcd's directory, so nothing is changed. Check the disk."))
	}
}
