// Package reporting says so when the site's status does not reach its fleet's bucket.
package reporting

import (
	"context"

	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
)

// Concern only ever makes a note, so that a site without its link can still converge. problem is why the last report has failed.
func Concern(problem func() error) concern.Rule {
	return concern.Of[string]{
		Name:    "reporting",
		Observe: func(context.Context, *concern.Node) string { return concern.ErrorText(problem()) },
		Decide: func(problem string, p *engine.Plan) {
			if problem != "" {
				p.Note("The site's status does not reach the fleet's bucket, and is sent again: %s.", problem)
			}
		},
	}
}
