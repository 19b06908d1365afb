// Package cloudconfig is the node's file: how it reaches the service, and which config the node acts on.
package cloudconfig

import (
	"context"
	"strings"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

// Blocks.
const (
	KubeadmMissing api.Reason = "KubeadmMissing"
)

type facts struct {
	*concern.Node `json:"-"`
}

// Concern never lets a bad cloud-config take a member down.
var Concern = concern.Of[facts]{
	Name: "cloudconfig", Needs: concern.NotReset, Gives: concern.Configured,
	Observe: func(_ context.Context, n *concern.Node) facts { return facts{n} }, Decide: facts.decide,
}

func (n facts) decide(p *engine.Plan) {
	if n.Desired.Spare != nil && n.Problem == nil {
		p.Hold()
		return
	}
	file, refused := n.Desired.Cluster, n.Problem != nil && n.Problem.Reason == concern.ChangeRefused
	if file != nil && n.Joined() && !refused && file.NodeDocument().Text("nodeRegistration", "name") == "" && n.Found.NodeName != "" && !strings.EqualFold(n.Hostname, n.Found.NodeName) {
		p.Note("The hostname is now %s, but a node name cannot change: this node stays %s.", n.Hostname, n.Found.NodeName)
	}
	if n.Problem != nil {
		// An unfinished join or restore goes on, since etcd's quorum may already depend on it.
		if p.Add(n.Problem); !n.Joined() && n.State.Restore == nil && (n.State.Intent == nil || n.Served() == machine.No) {
			p.Hold()
			return
		}
		p.Note("The node keeps running on its last good settings. Only `kairos-kubeadm reset` removes it from its cluster.")
	}
	if n.VersionError != "" {
		if p.Add(api.Blocked(KubeadmMissing, "The image has no working kubeadm: %s. Boot an image that has one.", n.VersionError)); !n.Recorded() {
			p.Hold()
		}
	}
}

// Warnings passes on those of the file, whatever else holds.
var Warnings = concern.Of[[]string]{
	Name:    "warnings",
	Observe: func(_ context.Context, n *concern.Node) []string { return n.Desired.Warnings },
	Decide: func(warnings []string, p *engine.Plan) {
		for _, warning := range warnings {
			p.Note("%s", warning)
		}
	},
}
