// Package health says whether a member's kubelet, its control plane and its cluster answer.
package health

import (
	"context"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
)

// Waits.
const (
	KubeletNotReady      api.Reason = "KubeletNotReady"
	ControlPlaneNotReady api.Reason = "ControlPlaneNotReady"
)

type facts struct {
	*concern.Node `json:"-"`
}

// Concern is the room's.
var Concern = concern.Of[facts]{
	Name: "health", Needs: concern.KubeletStarted, Gives: concern.ClusterReadable,
	Observe: func(_ context.Context, n *concern.Node) facts { return facts{n} }, Decide: facts.decide,
}

func (n facts) decide(p *engine.Plan) {
	c := n.Cluster
	switch {
	case n.Kubelet.Error != "":
		p.Add(api.Wait(KubeletNotReady, "The kubelet is not healthy: %s. If this lasts, see `journalctl -t kubelet`.", n.Kubelet.Error))
	case c.ControlPlaneError != "":
		p.Add(api.Wait(ControlPlaneNotReady, "%s. If this lasts, see its log in /var/log/pods.", c.ControlPlaneError))
	case c.APIError != "":
		p.Add(api.Wait(engine.ClusterUnreachable, "Cannot read the cluster: %s. Pods keep running; check the control planes and the network.", c.APIError))
	default:
		p.Give(concern.Healthy)
	}
	if c.NotReady != "" {
		p.Note("The Node is not Ready: %s", c.NotReady)
	}
	if c.APIError != "" {
		p.Hold()
	} else {
		p.Give(concern.Backable)
	}
}
