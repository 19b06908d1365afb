package fleetreport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/report/publish"
)

// states are from best to worst. A machine may write any other, which counts as Unknown.
var states = []api.Kind{api.KindConverged, api.KindAct, api.KindWait, publish.Unknown, api.KindBlocked}

// ownPart is what the reporter knows without its cluster.
func ownPart(own api.Status) (r api.SiteReport) {
	r.State, r.Health = own.Kind, own.Conditions.Worst()
	if own.Update != nil {
		r.Update = *own.Update
	}
	if own.Backup != nil {
		r.LastBackup = own.Backup.Created
	}
	if own.NextExpiry != nil {
		r.CertificateExpiry = own.NextExpiry.Expires
	}
	return r
}

func summarizeAlone(own api.Status, unreadable error) api.SiteReport {
	r := ownPart(own)
	if r.Health = api.Failing; !own.KubernetesVersion.IsZero() {
		r.Kubernetes = []string{own.KubernetesVersion.String()}
	}
	if r.Problem = fmt.Sprintf("%s cannot read its cluster: %.300s.", own.Node, unreadable); own.Kind == api.KindConverged {
		r.State = publish.Unknown
	} else {
		r.Problem += " It says: " + own.Message
	}
	return r
}

func summarize(own api.Status, o publish.Overview) api.SiteReport {
	r := ownPart(own)
	r.Machines, r.Health, r.Problem = len(o.Nodes), o.Health, worstProblem(o)
	for _, row := range o.Nodes {
		if state := stateOf(row); slices.Index(states, state) > slices.Index(states, r.State) {
			r.State = state
		}
		if row.KubernetesVersion != "" {
			r.Kubernetes = append(r.Kubernetes, row.KubernetesVersion)
		}
		// A worker writes its own annotations, and takes no backups.
		if row.ControlPlane && row.LastBackup.After(r.LastBackup) {
			r.LastBackup = row.LastBackup
		}
		r.CertificateExpiry = earlier(r.CertificateExpiry, row.CertificateExpiry)
	}
	slices.Sort(r.Kubernetes)
	r.Kubernetes = slices.Compact(r.Kubernetes)
	return r
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func stateOf(row publish.Row) api.Kind {
	if slices.Contains(states, row.Kind) {
		return row.Kind
	}
	return publish.Unknown
}

// worstProblem is "" for a site that is well. A machine that needs a person, or is gone, usually explains the rest.
func worstProblem(o publish.Overview) string {
	machineThatIs := func(state api.Kind) string {
		if i := slices.IndexFunc(o.Nodes, func(row publish.Row) bool { return stateOf(row) == state }); i >= 0 {
			return o.Nodes[i].Node + ": " + o.Nodes[i].Message
		}
		return ""
	}
	conditionThatIs := func(health api.Health) string {
		has := func(c api.Condition) bool { return c.Health == health }
		if i := slices.IndexFunc(o.Conditions, has); i >= 0 {
			return o.Conditions[i].Text()
		}
		for _, row := range o.Nodes {
			if i := slices.IndexFunc(row.Conditions, has); i >= 0 {
				return row.Node + ": " + row.Conditions[i].Text()
			}
		}
		return ""
	}
	problem := cmp.Or(
		machineThatIs(api.KindBlocked), machineThatIs(publish.Unknown), conditionThatIs(api.Failing), machineThatIs(api.KindWait),
		conditionThatIs(api.Degraded), conditionThatIs(api.Unknown), strings.Join(o.Notes, " "),
	)
	if i := slices.IndexFunc(o.Nodes, func(row publish.Row) bool { return len(row.Conditions) == 0 }); problem == "" && i >= 0 {
		return o.Nodes[i].Node + ": It reports no health. It has just booted, or runs an older release."
	}
	return problem
}
