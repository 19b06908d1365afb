package addons

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/driver/addonfiles"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

const (
	fromChart = "chart:"

	// An upgrade that was rolled back has disturbed the application, so it gets few further tries, and late ones.
	mostRollbacks = 3
	rollbackPause = time.Hour
)

// release is what the cluster knows of an add-on that is a chart.
type release struct {
	Namespace string        `json:"namespace"`
	Timeout   time.Duration `json:"timeout"`
	// Begun is when the latest revision was first tried.
	Begun time.Time `json:"begun"`
	// Running is when an attempt began that has not ended.
	Running time.Time `json:"running,omitzero"`
	// Rollbacks counts that revision's, and RolledBack is the time of the last.
	Rollbacks  int       `json:"rollbacks,omitempty"`
	RolledBack time.Time `json:"rolledBack,omitzero"`
}

// chartAddon has a revision of two parts: the settings, and the chart's file if it has one.
func chartAddon(disk machine.Disk, name string, chart domain.Chart) Addon {
	addon := Addon{Name: name, Revision: fromChart + fingerprint.Short(chart) + ":", chart: &chart}
	if chart.IsFile() {
		content, err := addonfiles.Read(disk, chart.Chart)
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("there is no such file; put it into the image")
		}
		addon.File, addon.Revision, addon.err = chart.Chart, addon.Revision+fingerprint.Short([]byte(content)), err
	}
	return addon
}

// sameSettings reports whether two revisions of a chart differ at most in its file.
func sameSettings(a, b string) bool { return strings.HasPrefix(a, fromChart) && sameStem(a, b) }

// sameStem reports whether two revisions differ at most in their last part.
func sameStem(a, b string) bool { return strings.HasPrefix(b, a[:strings.LastIndex(a, ":")+1]) }

// misfit is why an add-on cannot take the place of what the cluster has under its name, or nil.
func (a Addon) misfit(stored entry) error {
	const removeFirst = "; name it under addons.remove first, or give the new one another name"
	switch {
	case a.Revision == removed || stored.Latest() == "" || stored.Latest() == removed && stored.Done:
	case (a.chart == nil) != (stored.Release == nil):
		return errors.New("a chart and a manifest cannot replace each other" + removeFirst)
	case a.chart != nil && a.chart.Namespace != stored.Release.Namespace:
		return fmt.Errorf("a release cannot move out of its namespace %s%s", stored.Release.Namespace, removeFirst)
	}
	return nil
}

// addChart is for one that has work left.
func (r *review) addChart(n Node, addon Addon, stored entry, news bool) {
	f := &r.facts
	switch release := stored.Release; {
	case news || len(stored.Problems) == 0 || n.Afresh && !release.Running.IsZero():
		f.Helm = append(f.Helm, addon.Name+": "+cmp.Or(map[string]string{removed: "uninstall"}[addon.Revision], "install or upgrade"))
	case release.Rollbacks > 0:
		again := "it is tried again when its settings or its file change"
		if release.Rollbacks < mostRollbacks {
			again += ", and else after an hour"
		}
		f.Failed = append(f.Failed, fmt.Sprintf("%s: %s; %s", addon, stored.Problems[0].Message, again))
		if release.Rollbacks >= mostRollbacks || n.Now.Sub(release.RolledBack).Abs() < rollbackPause {
			return
		}
	case stored.Problems[0].Invalid || n.Now.Sub(release.Begun) > patience:
		f.Failed = append(f.Failed, fmt.Sprintf("%s: %s", addon, stored.Problems[0].Message))
	default:
		f.Waiting = append(f.Waiting, fmt.Sprintf("%s: %s", addon, stored.Problems[0].Message))
	}
	r.charts = append(r.charts, task{Addon: addon, news: news})
}

// addAbandoned finds releases on which another control plane has been cut off, and that this one cannot finish.
func (r *review) addAbandoned(n Node, cluster record) {
	for _, name := range slices.Sorted(maps.Keys(cluster)) {
		release := cluster[name].Release
		if release != nil && !release.Running.IsZero() && n.Now.Sub(release.Running).Abs() > release.Timeout+engine.LeaseDuration &&
			!slices.ContainsFunc(r.charts, func(t task) bool { return t.Name == name }) {
			r.charts = append(r.charts, task{Addon: Addon{Name: name, Revision: cluster[name].Latest()}, abandoned: true})
		}
	}
}
