// Package kubeletaccess lets the API server reach the kubelets, which logs and exec need.
package kubeletaccess

import (
	"context"
	"path/filepath"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	BindKubeletClient api.Reason = "BindKubeletClient"
)

type facts struct {
	*concern.Node `json:"-"`
	// Unbound says that the kubelets refuse this node's API server, for want of a role binding.
	Unbound bool
}

// Concern is for an API server whose certificate is newer than the cluster's objects, as after a restore or a join with a later
// patch release. From 1.33.12, 1.34.8, 1.35.5 and 1.36.1 kubeadm puts that certificate in no group, and binds its user instead.
var Concern = concern.Of[facts]{
	Name: "kubelet access", Needs: concern.Healthy,
	Observe: observe, Decide: facts.decide,
	Actions: engine.Actions[facts]{BindKubeletClient: facts.bind},
}

func observe(ctx context.Context, n *concern.Node) facts {
	found := facts{Node: n}
	n.Ask(func(client *kube.Client) (err error) {
		subject := pki.Subject(n.Disk.Content(filepath.Join(n.Files().Layout.CertificatesDir, "apiserver-kubelet-client.crt")))
		if subject.CommonName == kube.KubeletClient && len(subject.Organization) == 0 {
			found.Unbound, err = client.LacksKubeletClientBinding(ctx)
		}
		return err
	})
	return found
}

func (n facts) decide(p *engine.Plan) {
	if n.Unbound && n.Configured() {
		p.Add(api.Act(BindKubeletClient, "Giving the API server its rights at the kubelets, which logs and exec need."))
	}
}

func (n facts) bind(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error { return client.BindKubeletClient(ctx) })
}
