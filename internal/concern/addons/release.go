package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/driver/helm"
	"kairos-kubeadm/internal/driver/kube"
)

var errChartsLeft = errors.New("some charts are unfinished")

// ApplyCharts makes one attempt at the charts that have work left. What helm refuses goes into the
// cluster's record. The caller sees to it that only one node is at it.
func (n Node) ApplyCharts(ctx context.Context, client *kube.Client, h helm.Helm) error {
	var tasks []task
	var cluster record
	if err := amend(ctx, client, func(ledger *page) {
		tasks, cluster = n.review(ledger.Value).charts, ledger.Value
		for _, t := range tasks {
			if t.news {
				cluster[t.Name] = n.beginChart(t, cluster[t.Name])
				ledger.Replaces(t.Name)
			}
		}
	}); err != nil {
		return err
	}
	// One that has failed may be waiting for another, which brings the CNI or a CRD.
	slices.SortStableFunc(tasks, func(a, b task) int { return len(cluster[a.Name].Problems) - len(cluster[b.Name].Problems) })
	var left error
	for _, t := range tasks {
		begun := cluster[t.Name]
		r := releasing{h, client, helm.Release{Name: t.Name, Chart: *cmp.Or(t.chart, &domain.Chart{Namespace: begun.Release.Namespace, Timeout: begun.Release.Timeout})}}
		objects, failure := r.reach(ctx, t.Revision)
		if ctx.Err() != nil {
			// No fault of the chart's. Whoever comes next mends the release.
			return context.Cause(ctx)
		}
		if failure != nil {
			left = errChartsLeft
		}
		if err := amend(ctx, client, func(ledger *page) {
			if e := ledger.Value[t.Name]; e.Generation == begun.Generation && e.Release != nil {
				ledger.Value[t.Name] = e.after(r.Release, objects, failure)
			}
		}); err != nil {
			return err
		}
	}
	return left
}

func (n Node) beginChart(t task, before entry) entry {
	e := entry{Revisions: before.With(t.Revision), Version: n.Version, Objects: before.Objects, Release: &release{Begun: time.Now()}}
	if t.chart != nil {
		e.Release.Namespace, e.Release.Timeout = t.chart.Namespace, t.chart.Timeout
	} else {
		e.Release.Namespace, e.Release.Timeout = before.Release.Namespace, before.Release.Timeout
	}
	return e
}

// rolledBack is the failure of an upgrade that had begun to change the cluster.
type rolledBack struct{ error }

// after is the entry once an attempt has ended.
func (e entry) after(r helm.Release, objects []manifest.Ref, failure error) entry {
	if e.Done, e.Problems = failure == nil, nil; e.Done {
		e.Objects = objects
		return e
	}
	p := problem{Object: manifest.Ref{Kind: "Release", Namespace: r.Namespace, Name: r.Name}, Message: shortened(api.Redact(failure.Error()))}
	if words, ok := errors.AsType[*helm.Error](failure); ok {
		p.Invalid = words.Invalid
	}
	if _, ok := errors.AsType[rolledBack](failure); ok {
		e.Release.Rollbacks, e.Release.RolledBack = e.Release.Rollbacks+1, time.Now()
	}
	e.Problems = []problem{p}
	return e
}

// releasing is the work on one release. Any of it may be cut off, and run again.
type releasing struct {
	helm   helm.Helm
	client *kube.Client
	helm.Release
}

// reach returns the release's objects once it has a revision of ours.
func (r releasing) reach(ctx context.Context, revision string) ([]manifest.Ref, error) {
	if err := r.helm.Check(ctx); err != nil {
		return nil, &helm.Error{Message: fmt.Sprintf("%v; put helm %d into the image", err, helm.Major), Invalid: true}
	}
	if revision == removed {
		return nil, r.helm.Uninstall(ctx, r.Release)
	}
	description := "kairos-kubeadm " + revision
	history, err := r.helm.History(ctx, r.Release)
	if last := history.Last(); err == nil && (last.Status != helm.Deployed || last.Description != description) {
		err = r.deploy(ctx, history, description)
	}
	if err != nil {
		return nil, err
	}
	text, err := r.helm.Manifest(ctx, r.Release)
	refs := refsOf(manifest.Readable(text))
	for i, ref := range refs {
		if isWorkload(ref) {
			refs[i].Namespace = cmp.Or(ref.Namespace, r.Namespace)
		}
	}
	return refs, err
}

func (r releasing) deploy(ctx context.Context, history helm.History, description string) error {
	// An interrupted upgrade is undone even while the chart cannot be had.
	good, err := r.mend(ctx, history)
	if err != nil {
		return fmt.Errorf("its last revision is %s, and that cannot be mended: %w", history.Last().Status, err)
	}
	file, err := r.helm.Fetch(ctx, r.Release)
	if err != nil {
		return fmt.Errorf("the chart cannot be fetched: %w", err)
	}
	if good == 0 {
		return r.install(ctx, file, description, len(history) > 0)
	}
	failure := r.helm.Apply(ctx, r.Release, file, description, true)
	if failure == nil || ctx.Err() != nil {
		return failure
	}
	if history, err = r.helm.History(ctx, r.Release); err == nil && history.Last().Status == helm.Deployed {
		// It has changed nothing.
		return failure
	} else if err == nil {
		_, err = r.mend(ctx, history)
	}
	if err != nil {
		return fmt.Errorf("the upgrade has failed and is not rolled back yet (%w): %w", err, failure)
	}
	return rolledBack{fmt.Errorf("the upgrade has failed and was rolled back: %w", failure)}
}

// mend ends what was left half done, and returns the number of a revision that worked, or 0.
func (r releasing) mend(ctx context.Context, history helm.History) (good int, err error) {
	switch last := history.Last().Status; {
	case last == helm.Uninstalling || last == helm.Uninstalled:
		return 0, r.helm.Uninstall(ctx, r.Release)
	case last != helm.Deployed && history.Good() > 0:
		err = r.helm.Rollback(ctx, r.Release, history.Good())
	}
	return history.Good(), err
}

// install does not wait for workloads, which may need a CNI or a node that is yet to come. There is nothing to go back to anyway.
func (r releasing) install(ctx context.Context, file, description string, wasBegun bool) error {
	if wasBegun {
		// Only helm's record goes, so that it starts again with its install hooks. It then takes over the objects, and their passwords.
		if err := r.client.DeleteLabelled(ctx, "/api/v1/namespaces/"+url.PathEscape(r.Namespace)+"/secrets", "owner=helm,name="+r.Name); err != nil {
			return err
		}
	}
	return r.helm.Apply(ctx, r.Release, file, description, false)
}
