package plan

import (
	"slices"
	"strings"

	"kairos-kubeadm/internal/api"
)

// The reasons of the add-ons.
const (
	ApplyAddons  api.Reason = "ApplyAddons"
	RecordAddons api.Reason = "RecordAddons"
	AddonPending api.Reason = "AddonPending"
	AddonFailed  api.Reason = "AddonFailed"
)

// Addons is what a control plane knows of the `addons` section's work.
type Addons struct {
	// Error is why the cluster's record could not be read.
	Error string
	// Applied are the add-ons that the cluster has as this node does. Of the Overruled, it has another revision that stays.
	Applied, Overruled []string
	// Changed, Waiting and Failed have a line for each add-on: what to do, or why it could not be done.
	Changed, Waiting, Failed []string
	// Unfinished says that another attempt may help, and Paused that it is too soon for one.
	Unfinished, Paused bool
	// Overdue says that those Waiting have had their time.
	Overdue bool
	// Unrecorded says that the node's state lags behind.
	Unrecorded bool
}

// Summary is nil where there is nothing to show.
func (a Addons) Summary() *api.AddonsSummary {
	s := &api.AddonsSummary{Applied: a.Applied, Overruled: a.Overruled, Pending: slices.Concat(a.Changed, a.Waiting), Failed: a.Failed}
	if len(s.Applied)+len(s.Overruled)+len(s.Pending)+len(s.Failed) == 0 {
		return nil
	}
	return s
}

// speaksForFile is false on the last good config, which may be older than what this node has already published.
func (p *planner) speaksForFile() bool { return p.Config != nil && p.Config == p.desired.Cluster }

// addons never holds up a later rule, and does not wait for the Node to be Ready, which may take an add-on.
func (p *planner) addons() bool {
	a := p.Addons
	if !p.speaksForFile() {
		return true
	}
	if a.Error != "" {
		p.add(api.Wait(AddonPending, "Cannot tell which add-ons the cluster has: %s.", a.Error))
	}
	switch {
	case len(a.Changed) > 0:
		p.add(api.Act(ApplyAddons, "Applying changed add-ons.").With(a.Changed))
	case a.Unrecorded:
		p.add(api.Act(RecordAddons, "Recording which add-ons this node has."))
	case a.Unfinished && !a.Paused:
		p.add(api.Act(ApplyAddons, "Trying again what is left of the add-ons."))
	}
	failed := a.Failed
	if a.Overdue {
		failed = slices.Concat(failed, a.Waiting)
	} else if len(a.Waiting) > 0 {
		p.add(api.Wait(AddonPending, "Some add-ons wait for the cluster, and are tried again.").With(a.Waiting))
	}
	if len(failed) > 0 {
		p.add(api.Blocked(AddonFailed, "Some add-ons cannot be applied; the others are not held up. Correct them, then run `kairos-kubeadm apply`.").With(failed))
	}
	if len(a.Overruled) > 0 {
		p.note("The cluster's add-ons differ from this node's, and are kept: %s. Changing one on this node changes it for the cluster.", strings.Join(a.Overruled, ", "))
	}
	return true
}
