// Package management gives the node API what it needs of a node: whether to listen, who the node is, and the cluster's machines.
package management

import (
	"context"
	"crypto/tls"
	"errors"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// Identity is who a node is, and whom it trusts.
type Identity struct {
	Name string
	Own  pki.Pair
	CA   []byte
}

// Concern only ever makes a note, so that the node can still converge. listen returns why it cannot.
func Concern(listen func(on bool) error) concern.Rule {
	return concern.Of[string]{
		Name: "management",
		Observe: func(_ context.Context, n *concern.Node) string {
			return concern.ErrorText(listen(n.Config.Management))
		},
		Decide: func(problem string, p *engine.Plan) {
			if problem != "" {
				p.Note("No workstation can reach this machine: %s. End what has that port.", problem)
			}
		},
	}
}

// IdentityOf uses what a node has anyway, and renews without its cluster. Only a control plane has an API server's
// certificate, which is how a workstation knows whom it may give the cluster's keys.
func IdentityOf(n *concern.Node) (Identity, error) {
	files := n.Files()
	id := Identity{Name: n.Name(), CA: n.Disk.Content(files.InPKI("ca.crt"))}
	pairs := []pki.Pair{{Cert: n.Disk.Content(files.InPKI("apiserver.crt")), Key: n.Disk.Content(files.InPKI("apiserver.key"))}}
	if kubelet, err := kube.LoadKubeconfig(n.Disk, paths.KubeletKubeconfig); err == nil {
		pairs = append(pairs, pki.Pair{Cert: kubelet.CertData, Key: kubelet.KeyData})
	}
	for _, id.Own = range pairs {
		if _, err := tls.X509KeyPair(id.Own.Cert, id.Own.Key); err == nil && len(pki.Pins(id.CA)) > 0 {
			return id, nil
		}
	}
	return Identity{}, errors.New("the machine has no certificate of a cluster")
}
