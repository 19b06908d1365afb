package plan

import "slices"

// Actions.
const (
	RecordHubSettings Reason = "RecordHubSettings"
	RegisterWithHub   Reason = "RegisterWithHub"
	LeaveHub          Reason = "LeaveHub"
)

// HubNameTaken is Blocked.
const HubNameTaken Reason = "HubNameTaken"

// HubRejoin is the command that lets the nodes register again after `hub leave`.
const HubRejoin = "kubectl -n kube-system annotate configmap kairos-kubeadm-hub kairos-kubeadm.io/left-"

// Hub is what a control plane knows of the cluster's registration.
type Hub struct {
	// Error says why the rest is not known.
	Error  string
	Record HubRecord
	// File is nil without a `hub` section.
	File *HubFile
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

// HubState is how far a registration has come.
type HubState string

// The states.
const (
	HubPending    HubState = "Pending"
	HubRegistered HubState = "Registered"
	HubLeft       HubState = "Left"
)

// HubSummary is what `status` shows of it.
type HubSummary struct {
	State  HubState `json:"state"`
	Server string   `json:"server,omitempty"`
	Name   string   `json:"name,omitempty"`
	Error  string   `json:"error,omitempty"`
}

func (h HubSummary) String() string {
	text := "registered with " + h.Server + " as " + h.Name
	switch h.State {
	case HubLeft:
		text = "left"
	case HubPending:
		text = "not yet " + text
	}
	if h.Error != "" {
		text += "; the last attempt failed"
	}
	return text
}

// Summary is nil where there is nothing to show.
func (h Hub) Summary() *HubSummary {
	r := h.Record
	summary := &HubSummary{State: HubPending, Server: r.Server, Name: r.Name, Error: h.Work.Error}
	switch {
	case h.Error != "", h.File == nil && len(r.Entries) == 0:
		return nil
	case r.Left:
		summary.State = HubLeft
	case h.File != nil && r.Settings != h.File.Fingerprint && (r.isNew(*h.File) || r.Follows(h.File.Fingerprint) || r.Settings == ""):
		summary.Server, summary.Name = h.File.Server, h.File.Name
	case r.Complete:
		summary.State = HubRegistered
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
		p.add(Act(RecordHubSettings, "Recording this node's hub section, which registers the cluster with %s as %s.", h.File.Server, h.File.Name))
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
		p.add(Blocked(HubNameTaken, "Cannot register with the hub: %s.", h.Work.Error))
	} else if h.Work.Error != "" {
		p.note("The last attempt to register with the hub failed, and is repeated: %s.", h.Work.Error)
	}
	settled := h.Record.Complete && h.Record.Settings == h.File.Fingerprint && h.Work.Checked
	if !settled && !h.Work.Running && !h.Work.Paused {
		p.add(Act(RegisterWithHub, "Bringing this cluster's entries on the hub up to date."))
	}
}

func (p *planner) leftHub() {
	h := p.Hub
	if h.File != nil {
		p.note("`hub leave` was run, so this node's hub section is not used. Remove it or, to rejoin, run `%s`.", HubRejoin)
	}
	reachable := h.File != nil && slices.ContainsFunc(h.Record.Entries, func(e HubEntry) bool { return e.Server == h.File.Server })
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
		p.add(Act(LeaveHub, "Finishing what `hub leave` began."))
	}
}

// HasWorkBesidesHub reports whether staying for the hub's answer would delay more than bookkeeping.
func (p Plan) HasWorkBesidesHub() bool {
	return slices.ContainsFunc(p.Decisions, func(d Decision) bool {
		return d.Kind == KindAct && !slices.Contains([]Reason{RegisterWithHub, LeaveHub, RecordSettings}, d.Reason)
	})
}
