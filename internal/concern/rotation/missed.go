package rotation

import (
	"context"
	"time"

	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/engine"
)

const missedAsksEvery = time.Minute

// missed has the endpoint of a cluster with another CA, or "".
type missed struct{ Endpoint string }

// Missed tells a member that cannot read its cluster if that has another CA by now. It only makes a note, since nothing
// that the node trusts vouches for the answer.
func Missed() concern.Rule {
	var asked engine.Tries
	var shutOutOf string
	return concern.Of[missed]{
		Name: "missed rotation",
		Observe: func(ctx context.Context, n *concern.Node) missed {
			if !n.InService() || n.Cluster.APIError == "" {
				shutOutOf = ""
			} else if !asked.Within("", missedAsksEvery) {
				published, _, err := discovery.PublishedCA(ctx, n.Network, n.Endpoint().String())
				if asked, shutOutOf = asked.Then("", err), ""; len(pki.Pins(published)) > 0 && !pki.HasPin(published, n.Found.CAHashes) {
					shutOutOf = n.Endpoint().String()
				}
			}
			return missed{shutOutOf}
		},
		Decide: func(found missed, p *engine.Plan) {
			if found.Endpoint != "" {
				p.Note("The cluster at %s has another CA than this node. If `rotate` has replaced it without this machine, run `kairos-kubeadm reset --force` here, "+
					"and apply the machine's new cloud-config.", found.Endpoint)
			}
		},
	}
}
