package plan

import (
	"slices"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/hub"
)

// Actions.
const (
	RecordHubSettings api.Reason = "RecordHubSettings"
	RegisterWithHub   api.Reason = "RegisterWithHub"
	LeaveHub          api.Reason = "LeaveHub"
)

// HubNameTaken is Blocked.
const HubNameTaken api.Reason = "HubNameTaken"

// HubRejoin is the command that lets the nodes register again after `hub leave`.
const HubRejoin = "kubectl -n kube-system annotate configmap kairos-kubeadm-hub kairos-kubeadm.io/left-"

// Hub is what a control plane knows of the cluster's registration.
type Hub struct {
	// Error says why the rest is not known.
	Error  string
	Record hub.Record
	// File is nil without a `hub` section.
	File *hub.File
	// Account says that the hub's service account has outlasted `hub leave`.
	Account bool
	Work    HubWork
}

// HubWork is how the service's talk with the hub is going.
type HubWork struct {
	Running bool
	// Error is that of the last attempt. Taken says that it found an entry that is not this cluster's.
	Error string
	Taken bool
	// Paused says that it is too soon after a failure, and Checked that a success was not long ago.
	Paused, Checked bool
}

// Summary is nil where there is nothing to show.
func (h Hub) Summary() *api.HubSummary {
	r := h.Record
	summary := &api.HubSummary{State: api.HubPending, Server: r.Server, Name: r.Name, Error: h.Work.Error}
	switch {
	case h.Error != "", h.File == nil && len(r.Entries) == 0:
		return nil
	case r.Left:
		summary.State = api.HubLeft
	case h.File != nil && r.Settings != h.File.Fingerprint && (r.IsNew(*h.File) || r.Follows(h.File.Fingerprint) || r.Settings == ""):
		summary.Server, summary.Name = h.File.Server, h.File.Name
	case r.Complete:
		summary.State = api.HubRegistered
	}
	return summary
}

// hub never holds up a later rule. A hub that is away is a note, so that the node can still converge.
func (p *planner) hub() bool {
	h := p.Hub
	switch {
	case h.Error != "":
		p.note("The registration with the hub cannot be read: %s.", h.Error)
	case h.File != nil && !h.Record.Knows(*h.File) && p.speaksForFile():
		p.add(api.Act(RecordHubSettings, "Recording this node's hub section, which registers the cluster with %s as %s.", h.File.Server, h.File.Name))
	case h.Record.Left:
		p.leftHub()
	case h.File == nil:
		// One control plane without the section must not cut the cluster off from its fleet.
	case h.Record.Follows(h.File.Fingerprint):
		p.registerWithHub()
	case h.Record.ByCommand:
		p.note("`hub join` has replaced the settings of this node's hub section. They count again once you change them.")
	case !h.Record.Knows(*h.File):
		p.note("The hub section of the last good settings is not used, since it may name a former hub. The registration stays as it is.")
	default:
		p.note("Another control plane has a newer hub section, so this node's is not used. Give it the same.")
	}
	return true
}

func (p *planner) registerWithHub() {
	h := p.Hub
	if h.Work.Taken {
		p.add(api.Blocked(HubNameTaken, "Cannot register with the hub: %s.", h.Work.Error))
	} else if h.Work.Error != "" {
		p.note("The last attempt to register with the hub failed, and is repeated: %s.", h.Work.Error)
	}
	settled := h.Record.Complete && h.Record.Settings == h.File.Fingerprint && h.Work.Checked
	if !settled && !h.Work.Running && !h.Work.Paused {
		p.add(api.Act(RegisterWithHub, "Bringing this cluster's entries on the hub up to date."))
	}
}

func (p *planner) leftHub() {
	h := p.Hub
	if h.File != nil {
		p.note("`hub leave` was run, so this node's hub section is not used. Remove it or, to rejoin, run `%s`.", HubRejoin)
	}
	reachable := h.File != nil && slices.ContainsFunc(h.Record.Entries, func(e hub.Entry) bool { return e.Server == h.File.Server })
	if !reachable && len(h.Record.Entries) > 0 {
		p.note("The hub at %s may still list this cluster. Run `hub leave` again when it can be reached.", h.Record.Server)
	}
	if !reachable && !h.Account {
		return
	}
	if h.Work.Error != "" {
		p.note("The last attempt to leave the hub failed, and is repeated: %s.", h.Work.Error)
	}
	if !h.Work.Running && !h.Work.Paused {
		p.add(api.Act(LeaveHub, "Finishing what `hub leave` began."))
	}
}

// HasWorkBesidesHub reports whether staying for the hub's answer would delay more than bookkeeping.
func (p Plan) HasWorkBesidesHub() bool {
	return slices.ContainsFunc(p.Decisions, func(d api.Decision) bool {
		return d.Kind == api.KindAct && !slices.Contains([]api.Reason{RegisterWithHub, LeaveHub, RecordSettings}, d.Reason)
	})
}
