package domain

import (
	"maps"
	"path"
	"time"
)

// Addons is the `addons` section of `config`.
type Addons struct {
	// Manifests has YAML text by the add-on's name. It may hold secrets.
	Manifests map[string]string `json:"manifests,omitempty"`
	// Charts are by the add-on's name, which is also the release's.
	Charts map[string]Chart `json:"charts,omitempty"`
	// Directories are read after the image's own.
	Directories []string `json:"directories,omitempty"`
	// Prune deletes the objects that a changed add-on no longer has.
	Prune bool `json:"prune,omitempty"`
	// Remove names the add-ons whose objects are to be deleted.
	Remove []string `json:"remove,omitempty"`
}

// Chart is an add-on that helm installs.
type Chart struct {
	// Chart is a file's absolute path, an oci:// URL, or a name in Repository.
	Chart      string `json:"chart"`
	Repository string `json:"repository,omitempty"`
	Version    string `json:"version,omitempty"`
	Namespace  string `json:"namespace"`
	// Values is YAML text. It may hold secrets.
	Values  string        `json:"values,omitempty"`
	Timeout time.Duration `json:"timeout"`
}

// IsFile reports whether the chart is on the node.
func (c Chart) IsFile() bool { return path.IsAbs(c.Chart) }

// Redacted returns a copy that is safe to show.
func (a Addons) Redacted() Addons {
	const hidden = "REDACTED"
	a.Manifests, a.Charts = maps.Clone(a.Manifests), maps.Clone(a.Charts)
	for name := range a.Manifests {
		a.Manifests[name] = hidden
	}
	for name, chart := range a.Charts {
		if chart.Values != "" {
			chart.Values = hidden
			a.Charts[name] = chart
		}
	}
	return a
}
