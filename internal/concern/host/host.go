// Package host gives the kernel what Kubernetes needs: modules, sysctls and no swap.
package host

import (
	"context"
	"strings"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	PrepareHost api.Reason = "PrepareHost"
)

type facts struct {
	*concern.Node `json:"-"`
	// Steps are the modules, sysctls and swap that still need a change.
	Steps []string
}

// Concern does not hold up the rest: kubeadm and the kubelet say whether what failed matters.
var Concern = concern.Of[facts]{
	Name: "host", Needs: concern.Configured,
	Observe: observe, Decide: facts.decide,
	Actions: engine.Actions[facts]{PrepareHost: facts.prepare},
}

func observe(_ context.Context, n *concern.Node) facts {
	return facts{n, concern.StepNames(Steps(n.Machine, needsOf(n)))}
}

func needsOf(n *concern.Node) Needs {
	running, _ := kubelet.ReadConfig(n.Disk, paths.KubeletConfig)
	return Needs{
		IPv6:     strings.Contains(n.Config.ServiceSubnet()+n.Config.Kubeadm.Cluster.Text("networking", "podSubnet")+n.Config.Endpoint.Host+n.NodeIP(), ":"),
		KeepSwap: n.Config.Kubeadm.Kubelet.Get("failSwapOn") == false || running.FailSwapOn != nil && !*running.FailSwapOn,
	}
}

func (n facts) decide(p *engine.Plan) {
	if n.NoMemoryCgroup && n.Joined() {
		p.Add(n.CgroupRefusal(nil))
	}
	if len(n.Steps) > 0 {
		p.Add(api.Act(PrepareHost, "Preparing the host: %s.", strings.Join(n.Steps, ", ")))
	}
}

func (n facts) prepare(ctx context.Context) error { return Prepare(ctx, n.Node) }
