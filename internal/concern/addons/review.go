package addons

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
)

// Node is one control plane's side of the comparison.
type Node struct {
	Addons []Addon
	// Unreadable says why a directory's add-ons are not among them.
	Unreadable []string
	Prune      bool
	Seen       map[string]settings.Seen
	// Version is the image's. Upgrading says that the node does not run it yet, so its files wait.
	Version   domain.Version
	Upgrading bool
	Now       time.Time
	// Afresh says that helm is at its first attempt since `apply` or a change, so what failed before may have been corrected.
	Afresh bool
	// Vet, if set, says why the cluster cannot take a built-in add-on.
	Vet func(name string) error
}

// task is an add-on that has work left.
type task struct {
	Addon
	objects []manifest.Object
	news    bool
	// abandoned says that a release is only to be mended, since this node lacks its chart or its values.
	abandoned bool
}

type review struct {
	facts Progress
	// tasks are the manifests'.
	tasks, charts []task
	seen          map[string]settings.Seen
}

// Observe compares the node's add-ons with the cluster's in one request. It also returns what Seen should become.
func (n Node) Observe(ctx context.Context, client *kube.Client) (Progress, map[string]settings.Seen, error) {
	ledger, err := shared.Open(ctx, client)
	if err != nil {
		return Progress{}, n.Seen, err
	}
	r := n.review(ledger.Value)
	return r.facts, r.seen, nil
}

func (n Node) review(cluster record) review {
	r := review{seen: map[string]settings.Seen{}}
	maps.Copy(r.seen, n.Seen)
	for _, addon := range n.Addons {
		if stored := cluster[addon.Name]; !n.holdsBack(addon, stored) {
			r.add(n, addon, stored)
		}
	}
	r.addAbandoned(n, cluster)
	r.facts.Unrecorded = !maps.Equal(r.seen, n.Seen)
	return r
}

// holdsBack reports whether what comes with an image has to wait. One that differs from the cluster's may only have been uncovered by a missing directory.
func (n Node) holdsBack(addon Addon, stored entry) bool {
	differs := stored.Latest() != "" && stored.Latest() != addon.Revision
	return addon.File != "" && n.Upgrading || (addon.File != "" || addon.isBuiltin()) && differs && (n.Upgrading || len(n.Unreadable) > 0)
}

func (r *review) add(n Node, addon Addon, stored entry) {
	f := &r.facts
	if addon.err != nil && stored.Done && sameSettings(addon.Revision, stored.Latest()) {
		// A later image need not keep the file of a chart that is installed.
		f.Applied = append(f.Applied, addon.Name)
		return
	} else if addon.err != nil {
		f.Failed = append(f.Failed, fmt.Sprintf("%s: %v", addon, addon.err))
		return
	}
	if addon.Revision == removed && !addon.hides && stored.Latest() == "" {
		if len(n.Unreadable) == 0 {
			f.Failed = append(f.Failed, addon.Name+": addons.remove names it, but neither the cluster nor this node has an add-on of that name; see `kairos-kubeadm addons list`")
		}
		return
	}
	standing, seen := n.judge(addon, stored)
	if seen.Revision != "" {
		r.seen[addon.Name] = seen
	}
	if standing == settings.Stale {
		f.Overruled = append(f.Overruled, addon.Name)
		return
	}
	if standing == settings.Current && stored.Done {
		if addon.Revision != removed {
			f.Applied = append(f.Applied, addon.Name)
		}
		return
	}
	if err := addon.misfit(stored); err != nil {
		f.Failed = append(f.Failed, fmt.Sprintf("%s: %v", addon, err))
	} else if addon.chart != nil || addon.Revision == removed && stored.Release != nil {
		r.addChart(n, addon, stored, standing == settings.News)
	} else if !addon.isBuiltin() || standing != settings.News || r.passes(n, addon) {
		r.addManifest(addon, stored, standing)
	}
}

// passes vets a built-in add-on.
func (r *review) passes(n Node, addon Addon) bool {
	if n.Vet == nil {
		return true
	}
	err := n.Vet(addon.Name)
	if _, refused := errors.AsType[refusal](err); refused {
		r.facts.Failed = append(r.facts.Failed, fmt.Sprintf("%s: %v", addon, err))
	} else if err != nil {
		r.facts.Waiting = append(r.facts.Waiting, fmt.Sprintf("%s: %v", addon, err))
	}
	return err == nil
}

// addManifest is for one that has work left.
func (r *review) addManifest(addon Addon, stored entry, standing settings.Standing) {
	f := &r.facts
	objects, err := manifest.Parse(addon.text)
	switch {
	case err != nil:
		f.Failed = append(f.Failed, fmt.Sprintf("%s: %v", addon, err))
		return
	case len(objects) == 0 && addon.Revision != removed:
		// An emptied file is no request to prune everything.
		return
	case standing == settings.Current && len(stored.Problems) > 0:
		f.Unfinished = true
		r.addProblems(addon, stored.Problems)
	case addon.Revision == removed:
		f.Changed = append(f.Changed, addon.Name+": remove")
	default:
		f.Changed = append(f.Changed, addon.Name+": apply")
	}
	r.tasks = append(r.tasks, task{Addon: addon, objects: objects, news: standing == settings.News})
}

// addProblems gives each add-on one line, about the problem that most needs a person.
func (r *review) addProblems(addon Addon, problems []problem) {
	worst := problems[max(0, slices.IndexFunc(problems, func(p problem) bool { return p.Invalid }))]
	line := fmt.Sprintf("%s: %s: %s", addon, worst.Object, worst.Message)
	if len(problems) > 1 {
		line += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	if worst.Invalid {
		r.facts.Failed = append(r.facts.Failed, line)
	} else {
		r.facts.Waiting = append(r.facts.Waiting, line)
	}
}

// judge never lets a file take the cluster back, since a fallback to an older image changes files too.
func (n Node) judge(addon Addon, stored entry) (settings.Standing, settings.Seen) {
	before := n.Seen[addon.Name]
	standing, seen := stored.Judge(addon.Revision, before)
	wasFile := strings.HasPrefix(before.Revision, fromFile) || sameSettings(addon.Revision, before.Revision)
	hadBefore := wasFile && slices.Contains(stored.Recent, addon.Revision)
	olderImage := (wasFile || strings.HasPrefix(stored.Latest(), fromFile)) && n.Version.Before(stored.Version)
	earlierEdition := addon.isBuiltin() && strings.HasPrefix(before.Revision, fromBuiltin) && !sameStem(addon.Revision, before.Revision) && slices.Contains(stored.Recent, addon.Revision)
	if standing == settings.News && (addon.File != "" && (hadBefore || olderImage) || earlierEdition) {
		return settings.Stale, seen
	}
	return standing, seen
}
