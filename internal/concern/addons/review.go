package addons

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/store"
)

var shared = store.Ledger[record]{Name: "kairos-kubeadm-addons", Mending: "give all control planes the same settings, then delete it, and its work is done again"}

// record is what the cluster knows of each add-on, by name.
type record map[string]entry

type entry struct {
	settings.Revisions
	// Version is the Kubernetes of the image that published the latest revision.
	Version domain.Version `json:"version,omitzero"`
	// Objects are those of the latest revision and, until it is Done, those of the ones before.
	Objects []manifest.Ref `json:"objects,omitempty"`
	// Done says that the latest revision has been applied in full.
	Done bool `json:"done,omitempty"`
	// Problems are those of the last attempt.
	Problems []problem `json:"problems,omitempty"`
}

// problem is why one object could not be applied or deleted.
type problem struct {
	Object  manifest.Ref `json:"object"`
	Message string       `json:"message"`
	// Invalid says that waiting is unlikely to help.
	Invalid bool `json:"invalid,omitempty"`
	// Timeouts counts the attempts in which it got no answer.
	Timeouts int `json:"timeouts,omitempty"`
}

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
}

// task is an add-on that has work left.
type task struct {
	Addon
	objects []manifest.Object
	news    bool
}

type review struct {
	facts Progress
	tasks []task
	seen  map[string]settings.Seen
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
	r.facts.Unrecorded = !maps.Equal(r.seen, n.Seen)
	return r
}

// holdsBack reports whether a file has to wait. One that differs from the cluster's may only have been uncovered by a missing directory.
func (n Node) holdsBack(addon Addon, stored entry) bool {
	differs := stored.Latest() != "" && stored.Latest() != addon.Revision
	return addon.File != "" && (n.Upgrading || differs && len(n.Unreadable) > 0)
}

func (r *review) add(n Node, addon Addon, stored entry) {
	f := &r.facts
	if addon.err != nil {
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
	r.tasks = append(r.tasks, task{addon, objects, standing == settings.News})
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
	wasFile := strings.HasPrefix(before.Revision, fromFile)
	hadBefore := wasFile && slices.Contains(stored.Recent, addon.Revision)
	olderImage := (wasFile || strings.HasPrefix(stored.Latest(), fromFile)) && n.Version.Before(stored.Version)
	if standing == settings.News && addon.File != "" && (hadBefore || olderImage) {
		return settings.Stale, seen
	}
	return standing, seen
}
