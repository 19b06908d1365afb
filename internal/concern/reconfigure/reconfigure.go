// Package reconfigure tries changed settings on one node, rolls them back if they fail, and otherwise publishes them for the rest.
package reconfigure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	Reconfigure    api.Reason = "Reconfigure"
	RecordSettings api.Reason = "RecordSettings"
	RollBack       api.Reason = "RollBack"
)

// Room has what other rooms do for this one.
type Room struct {
	PrepareAPIServer func(context.Context, *concern.Node, *kube.Client, domain.Document) error
	CheckEtcdStep    func(context.Context, *concern.Node, concern.Admin, domain.Version, api.Reason) error
	Snapshot         func(ctx context.Context, n *concern.Node, admin concern.Admin, before string) error
	KeepEtcdVersion  func(ctx context.Context, n *concern.Node, limit time.Duration) error
	ReplacePods      func(context.Context, *concern.Node, render.Documents, map[part.Name]staticpod.Pod, []part.Name) error
	RollBack         func(ctx context.Context, n *concern.Node, files []string) error
}

type facts struct {
	*concern.Node `json:"-"`
	room          *Room
	// Patches has the hashes of the patch files in each directory that a config names.
	Patches map[string]map[part.Name]string `json:",omitempty"`
	// review is what decide leaves for the actions.
	review settings.Review
}

// Interrupted undoes a trial that a power cut has ended.
func (r *Room) Interrupted() concern.Rule {
	return concern.Of[*facts]{
		Name: "interrupted trial", Needs: concern.OwnData, Gives: concern.NoTrial,
		Observe: func(_ context.Context, n *concern.Node) *facts { return &facts{Node: n, room: r} }, Decide: (*facts).interrupted,
		Actions: engine.Actions[*facts]{RollBack: (*facts).rollBackInterrupted},
	}
}

// Concern compares the node with its file and its cluster.
func (r *Room) Concern() concern.Rule {
	return concern.Of[*facts]{
		Name: "settings", Needs: concern.VersionSettled,
		Observe: r.observe, Decide: (*facts).decide,
		Actions: engine.Actions[*facts]{Reconfigure: (*facts).reconfigure, RecordSettings: (*facts).recordSettings},
	}
}

func (r *Room) observe(_ context.Context, n *concern.Node) *facts {
	found := &facts{Node: n, room: r, Patches: map[string]map[part.Name]string{}}
	if n.Recorded() {
		for _, config := range []domain.ClusterContext{n.Config, *cmp.Or(n.State.Member.Cluster, &n.Config)} {
			found.Patches[concern.UserPatches(config)] = n.HashPatches(concern.UserPatches(config))
		}
	}
	return found
}

func (n *facts) interrupted(p *engine.Plan) {
	if change := n.State.Change; change != nil && change.Upgrade.IsZero() {
		p.Stop(api.Act(RollBack, "Rolling back a change of settings or certificates that was interrupted; it will be tried again."))
		// It may wait long for its turn at etcd.
		p.Give(concern.Backable)
	}
}

func (n *facts) decide(p *engine.Plan) {
	member := n.State.Member
	review, err := n.compare(n.Config)
	if err == nil && len(review.Refused) > 0 {
		p.Add(concern.Refuse(review.Refused))
		if member.Adopted || member.Cluster == nil {
			p.Hold()
			return
		}
		// The node still follows what other control planes publish.
		review, err = n.compare(*member.Cluster)
	}
	if err != nil {
		p.Stop(api.Blocked(api.ConfigInvalid, "The cloud-config does not fit Kubernetes %s: %v", n.Version, err))
		return
	}
	n.review = review
	if p.Status.Revisions.FileDiffers = len(review.Overruled) > 0; len(review.Overruled) > 0 {
		p.Note("The cluster's settings differ from this cloud-config's, and are kept: %s. Changing a setting here changes it for the cluster.",
			strings.Join(review.Overruled, ", "))
	}

	rejected := member.Rejected
	if rejected.Holds(n.Now) && rejected.Outcome == review.Fingerprint() && len(review.Changes) > 0 {
		if n.FromFile {
			p.Add(concern.RolledBack(rejected))
		}
		p.Hold()
		return
	}
	switch {
	case len(review.Changes) > 0 || review.Publish != nil:
		details := make([]string, len(review.Changes))
		for i, change := range review.Changes {
			details[i] = change.String()
		}
		p.Add(api.Act(Reconfigure, "Applying changed settings.").With(append(details, n.elsewhere(review)...)))
	case n.unrecorded(review):
		p.Add(api.Act(RecordSettings, "Recording this node's settings, which restarts nothing."))
	}
}

// elsewhere says what the other nodes restart once this one has published its change.
func (n *facts) elsewhere(review settings.Review) (details []string) {
	if review.Publish == nil {
		return nil
	}
	var others, restarted []string
	for _, server := range n.Cluster.APIServers {
		if server.Node != n.Name() {
			others = append(others, server.Node)
		}
	}
	for _, component := range n.Cluster.Live.Elsewhere(*review.Publish) {
		if component == part.Kubelet || component == part.KubeProxy {
			details = append(details, fmt.Sprintf("then every other node restarts %s; pods keep running", component))
		} else if slices.Contains(part.StaticPods, component) {
			restarted = append(restarted, string(component))
		}
	}
	if len(others) > 0 && len(restarted) > 0 {
		details = slices.Insert(details, 0, fmt.Sprintf("then the other control planes (%s) restart %s, one node at a time", api.Some(others), strings.Join(restarted, ", ")))
	}
	return details
}

func (n *facts) compare(file domain.ClusterContext) (settings.Review, error) {
	return settings.Compare(n.SettingsInput(file, n.Patches[concern.UserPatches(file)]))
}

// unrecorded reports whether the state lags behind a review that changes nothing on the node.
func (n *facts) unrecorded(review settings.Review) bool {
	member := n.State.Member
	return member.Adopted || member.Cluster == nil ||
		fingerprint.Of(*member.Cluster) != fingerprint.Of(review.File) ||
		fingerprint.Of(member.Applied) != fingerprint.Of(review.Target) ||
		member.Rejected != nil && !n.stillRejected()
}

// stillRejected reports whether the node's file is set aside because it was rolled back.
func (n *facts) stillRejected() bool {
	return n.Problem != nil && n.Problem.Reason == concern.ChangeRolledBack
}
