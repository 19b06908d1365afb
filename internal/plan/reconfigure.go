package plan

import (
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/config/settings"
)

func (p *planner) reconfigure() bool {
	member := p.State.Member
	review, err := p.review(*p.Config)
	if err == nil && len(review.Refused) > 0 {
		p.add(refuse(review.Refused))
		if member.Adopted || member.Cluster == nil {
			return false
		}
		// The node still follows what other control planes publish.
		review, err = p.review(*member.Cluster)
	}
	if err != nil {
		return p.stop(api.Blocked(ConfigInvalid, "The cloud-config does not fit Kubernetes %s: %v", p.Version, err))
	}
	p.Review = review
	if len(review.Overruled) > 0 {
		p.note("The cluster's settings differ from this file's, and are kept: %s. Changing a setting in this file changes it for the cluster.",
			strings.Join(review.Overruled, ", "))
	}

	rejected := member.Rejected
	if rejected.Holds(p.Now) && rejected.Outcome == review.Fingerprint() && len(review.Changes) > 0 {
		if p.Config == p.desired.Cluster {
			p.add(rolledBack(rejected))
		}
		return false
	}
	switch {
	case len(review.Changes) > 0 || review.Publish != nil:
		details := make([]string, len(review.Changes))
		for i, change := range review.Changes {
			details[i] = change.String()
		}
		p.add(api.Act(Reconfigure, "Applying changed settings.").With(details))
	case p.unrecorded(review):
		p.add(api.Act(RecordSettings, "Recording the settings that this node runs with."))
	}
	return true
}

func (p *planner) review(file domain.ClusterContext) (settings.Review, error) {
	return settings.Compare(p.SettingsInput(file))
}

// SettingsInput is what a member weighs a file against.
func (f Facts) SettingsInput(file domain.ClusterContext) settings.Input {
	member := f.State.Member
	in := settings.Input{
		Version: f.Version, File: file, Accepted: file, Generation: member.Generation,
		Adopted: member.Adopted, Live: f.Member.Live, History: f.Member.Record.Settings,
		Applied: member.Applied, Patches: f.Member.Patches[file.NodeDocument().Text("patches", "directory")],
	}
	if member.Cluster != nil {
		in.Accepted = *member.Cluster
	}
	return in
}

// unrecorded reports whether the state lags behind a review that changes nothing on the node.
func (p *planner) unrecorded(review settings.Review) bool {
	member := p.State.Member
	return member.Adopted || member.Cluster == nil ||
		fingerprint.Of(*member.Cluster) != fingerprint.Of(review.File) ||
		fingerprint.Of(member.Applied) != fingerprint.Of(review.Target) ||
		member.Rejected != nil && !p.StillRejected()
}

// StillRejected reports whether the plan sets the node's file aside because it was rolled back.
func (p Plan) StillRejected() bool {
	for _, decision := range p.Decisions {
		if decision.Reason == ChangeRolledBack {
			return true
		}
	}
	return false
}
