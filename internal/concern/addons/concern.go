package addons

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/builtin"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	ApplyAddons  api.Reason = "ApplyAddons"
	ApplyCharts  api.Reason = "ApplyCharts"
	RecordAddons api.Reason = "RecordAddons"
)

// Waits.
const (
	AddonPending api.Reason = "AddonPending"
)

// Blocks.
const (
	AddonFailed      api.Reason = "AddonFailed"
	AddonUnavailable api.Reason = "AddonUnavailable"
)

var backoff = engine.Backoff{First: 2 * time.Second, Longest: 5 * time.Minute}

// patience is how long an add-on may wait for the cluster before that counts as failing.
const patience = 5 * time.Minute

// attempts are those since the add-ons or the cloud-config last changed.
type attempts struct {
	engine.Tries
	first             time.Time
	turns, chartTurns *engine.Turns
}

type facts struct {
	*concern.Node `json:"-"`
	attempts      *attempts
	Addons        Progress
	// Workloads is nil if the cluster has no add-on, or was not read.
	Workloads *Workloads
}

// Concern is the room's.
func Concern() concern.Rule {
	remembered := &attempts{turns: concern.WorkloadTurns(), chartTurns: chartTurns()}
	return concern.Of[facts]{
		Name: "add-ons", Needs: concern.ImageKept,
		Observe: func(ctx context.Context, n *concern.Node) facts { return observe(ctx, n, remembered) }, Decide: facts.decide, Judge: facts.judge,
		Show:    func(n facts, s *api.Status) { s.Addons = n.Addons.Summary() },
		Actions: engine.Actions[facts]{ApplyAddons: facts.apply, ApplyCharts: facts.applyCharts, RecordAddons: facts.recordAddons},
	}
}

func (n facts) ownAddons() Node {
	member := n.State.Member
	own := Node{Prune: n.Config.Addons.Prune, Seen: member.Addons, Version: n.Version, Upgrading: member.Version.Compare(n.Version) != 0, Now: n.Now}
	own.Addons, own.Unreadable = Collect(n.Disk, n.Config.Addons, paths.ImageAddons, builtin.Manifests(n.Config, podSubnetOf(n.Node)))
	return own
}

// vetted has the built-in add-ons compared with the cluster before they change it.
func (n facts) vetted(ctx context.Context, client *kube.Client) Node {
	own := n.ownAddons()
	own.Vet = func(name string) error { return vetting{n.Node, client, own.Addons}.check(ctx, name) }
	return own
}

func observe(ctx context.Context, node *concern.Node, attempts *attempts) facts {
	n := facts{Node: node, attempts: attempts}
	if n.Admin() == nil {
		return n
	}
	own := n.vetted(ctx, n.Admin())
	// Before the record is read, or work that ends in between would seem not to have been done.
	helmTask := n.helmTask(own)
	work := helmTask.Look()
	own.Afresh = work.Running && work.Goal != helmTask.Goal
	if ledger, err := shared.Open(ctx, n.Admin()); err == nil {
		r := own.review(ledger.Value)
		n.Addons, n.Workloads = r.facts, observeWorkloads(ctx, n.Admin(), ledger.Value)
		n.Addons.HelmDue = len(r.charts) > 0 && work.MayStart()
	} else if len(own.Addons) > 0 {
		n.Addons.Error = err.Error()
	}
	n.Addons.Failed = append(n.Addons.Failed, own.Unreadable...)
	if attempts.Goal != n.Goal() || n.Addons.Error == "" && !n.Addons.Unfinished {
		attempts.Tries = engine.Tries{}
	}
	n.Addons.Paused, n.Addons.Overdue = backoff.Pauses(attempts.Tries, n.Goal()), attempts.Failures > 0 && time.Since(attempts.first) > patience
	return n
}

// Progress is what a control plane knows of the `addons` section's work.
type Progress struct {
	// Error is why the cluster's record could not be read.
	Error string
	// Applied are the add-ons that the cluster has as this node does. Of the Overruled, it has another revision that stays.
	Applied, Overruled []string
	// Changed, Waiting and Failed have a line for each add-on: what to do, or why it could not be done.
	Changed, Waiting, Failed []string
	// Helm has a line for each chart that has not had its first attempt. HelmDue says that it is time for an attempt, at those or others.
	Helm    []string
	HelmDue bool
	// Unfinished says that another attempt may help, and Paused that it is too soon for one.
	Unfinished, Paused bool
	// Overdue says that those Waiting have had their time.
	Overdue bool
	// Unrecorded says that the node's state lags behind.
	Unrecorded bool
}

// Summary is nil where there is nothing to show.
func (a Progress) Summary() *api.AddonsSummary {
	s := &api.AddonsSummary{Applied: a.Applied, Overruled: a.Overruled, Pending: slices.Concat(a.Changed, a.Helm, a.Waiting), Failed: a.Failed}
	if len(s.Applied)+len(s.Overruled)+len(s.Pending)+len(s.Failed) == 0 {
		return nil
	}
	return s
}

// decide never holds up a later rule, and does not wait for the Node to be Ready, which may take an add-on.
func (n facts) decide(p *engine.Plan) {
	a := n.Addons
	if !n.FromFile {
		return
	}
	if a.Error != "" {
		p.Add(api.Wait(AddonPending, "Cannot tell which add-ons the cluster has: %s.", a.Error))
	}
	switch {
	case len(a.Changed) > 0:
		p.Add(api.Act(ApplyAddons, "Applying changed add-ons.").With(a.Changed))
	case a.Unrecorded:
		p.Add(api.Act(RecordAddons, "Recording which add-ons this node has."))
	case a.Unfinished && !a.Paused:
		p.Add(api.Act(ApplyAddons, "Trying again what is left of the add-ons."))
	}
	if a.HelmDue {
		p.Add(api.Act(ApplyCharts, "Starting helm.").With(a.Helm))
	} else if len(a.Helm) > 0 {
		p.Add(api.Wait(AddonPending, "Helm has work to do on some charts.").With(a.Helm))
	}
	failed := a.Failed
	if a.Overdue {
		failed = slices.Concat(failed, a.Waiting)
	} else if len(a.Waiting) > 0 {
		p.Add(api.Wait(AddonPending, "Some add-ons wait for the cluster, and are tried again.").With(a.Waiting))
	}
	if len(failed) > 0 {
		p.Add(api.Blocked(AddonFailed, "Some add-ons cannot be applied; the others are not held up. Correct them, then run `kairos-kubeadm apply`.").With(failed))
	}
	if len(a.Overruled) > 0 {
		p.Note("The cluster's add-ons differ from this node's, and are kept: %s. Changing one on this node changes it for the cluster.", strings.Join(a.Overruled, ", "))
	}
}

func (n facts) apply(ctx context.Context) error {
	if err := n.Alone(ctx, n.attempts.turns, func(ctx context.Context, client *kube.Client) error { return n.vetted(ctx, client).Apply(ctx, client) }); err != nil {
		return err
	}
	if n.attempts.Failures == 0 || len(n.Addons.Changed) > 0 {
		n.attempts.Tries, n.attempts.first = engine.Tries{}, time.Now()
	}
	// The next look forgets it if nothing is left.
	n.attempts.Tries = n.attempts.Then(n.Goal(), errors.New("some may be unfinished"))
	return n.recordAddons(ctx)
}

func (n facts) recordAddons(ctx context.Context) error {
	own := n.ownAddons()
	return n.WithOwnAPI(func(client *kube.Client) error {
		facts, seen, err := own.Observe(ctx, client)
		if err != nil || !facts.Unrecorded {
			return err
		}
		return n.Remember(func(stored *state.Node) { stored.Member.Addons = seen })
	})
}
