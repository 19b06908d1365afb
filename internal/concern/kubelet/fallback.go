package kubelet

import (
	"context"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	WriteMarkers api.Reason = "WriteMarkers"
	KeepKubelet  api.Reason = "KeepKubelet"
)

type fallback struct {
	*concern.Node `json:"-"`
	// KubeletKept says that the copy kept for the next upgrade is this image's, and the only one.
	KubeletKept bool
	// KubeletAhead says that the node must run the image's kubelet for want of its previous one.
	KubeletAhead   bool
	MarkersCurrent bool
}

// Fallback keeps on disk what another image needs in order to boot this node safely.
var Fallback = concern.Of[fallback]{
	Name: "fallback", Needs: concern.KubeletStarted,
	Observe: observeFallback, Decide: fallback.decide,
	Actions: engine.Actions[fallback]{WriteMarkers: fallback.writeMarkers, KeepKubelet: fallback.keepKubelet},
}

func observeFallback(ctx context.Context, n *concern.Node) fallback {
	if !n.Recorded() {
		return fallback{Node: n}
	}
	version := n.State.Member.Version
	_, chosen, _ := choose(ctx, n) // The kubelet's own concern says why there is none.
	return fallback{
		Node: n, KubeletKept: slices.Equal(n.Kept().Versions(), []domain.Version{version}),
		KubeletAhead: version.Minor < chosen.Minor, MarkersCurrent: n.OldFiles().Current(version),
	}
}

func (n fallback) decide(p *engine.Plan) {
	if !n.MarkersCurrent {
		p.Add(api.Act(WriteMarkers, "Writing the markers that keep provider-kubeadm from wiping this node."))
	}
	if n.State.Member.Version.Compare(n.Version) == 0 && n.State.Change == nil && !n.KubeletKept {
		p.Add(api.Act(KeepKubelet, "Keeping a copy of the kubelet for the next upgrade."))
	}
	if n.KubeletAhead {
		p.Note("No %s kubelet was kept, so this node runs the image's before its turn.", n.State.Member.Version)
	}
}

func (n fallback) keepKubelet(context.Context) error {
	if err := n.KeepImageKubelet(n.State.Member.Version); err != nil {
		return err
	}
	return n.Kept().Only(n.State.Member.Version)
}

func (n fallback) writeMarkers(context.Context) error {
	return n.OldFiles().Write(n.State.Member.Version)
}
