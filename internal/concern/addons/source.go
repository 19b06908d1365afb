// Package addons applies a cluster's add-ons: the built-in ones, manifests from the cloud-config and from directories, and helm charts.
// The cluster keeps a record of them, so that each is applied once for each change.
package addons

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/config/builtin"
	"kairos-kubeadm/internal/driver/addonfiles"
	"kairos-kubeadm/internal/machine"
)

const (
	removed     = "removed"
	fromFile    = "file:"
	fromConfig  = "inline:"
	fromBuiltin = "builtin:"
)

// Addon is one add-on as this node has it.
type Addon struct {
	Name string
	// Revision changes with the text, and says where that came from.
	Revision string
	// File is that of the manifest or the chart, if it has one.
	File string
	// One of these is set, unless it is removed.
	text  string
	chart *domain.Chart
	err   error
	// hides says that a removed one has a file, or is built in.
	hides bool
}

// String names the add-on and where to mend it.
func (a Addon) String() string {
	if a.File == "" {
		return a.Name
	}
	return a.Name + " (" + a.File + ")"
}

func builtinAddon(name, text, edition string) Addon {
	return Addon{Name: name, Revision: fromBuiltin + edition + ":" + fingerprint.Short(text), text: text}
}

func (a Addon) isBuiltin() bool { return strings.HasPrefix(a.Revision, fromBuiltin) }

// Collect returns a node's add-ons in the order of their names, and why any directory could not be read.
// Of two with one name, that of the cloud-config or of the later directory counts, and a built-in one last.
func Collect(disk machine.Disk, section domain.Addons, imageDirectory string, builtins map[string]string) (addons []Addon, unreadable []string) {
	byName := map[string]Addon{}
	for name, text := range builtins {
		byName[name] = builtinAddon(name, text, builtin.Edition())
	}
	for i, dir := range append([]string{imageDirectory}, section.Directories...) {
		files, err := addonfiles.In(disk, dir)
		if err != nil && (i > 0 || !errors.Is(err, fs.ErrNotExist)) {
			unreadable = append(unreadable, fmt.Sprintf("the directory %s: %v", dir, err))
		}
		for name, file := range files {
			byName[name] = Addon{Name: name, Revision: fromFile + fingerprint.Short(file.Text), File: file.Path, text: file.Text, err: file.Err}
		}
	}
	for name, text := range section.Manifests {
		byName[name] = Addon{Name: name, Revision: fromConfig + fingerprint.Short(text), text: text}
	}
	for name, chart := range section.Charts {
		byName[name] = chartAddon(disk, name, chart)
	}
	for _, name := range section.Remove {
		hidden := byName[name]
		byName[name] = Addon{Name: name, Revision: removed, hides: hidden.File != "" || hidden.isBuiltin() || hidden.hides}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		addons = append(addons, byName[name])
	}
	return addons, unreadable
}
