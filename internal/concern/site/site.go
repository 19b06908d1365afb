// Package site fits a machine to its site. Each function compares one concern
// with the machine and returns the steps that remain, so a settled node has
// none. What we made is told by a name or a mark, so that it can be undone.
package site

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/machine"
)

// prefix begins the names of our files in other programs' directories.
const prefix = "kairos-kubeadm-"

// Machine is one that is being fitted.
type Machine struct{ machine.Machine }

func (m Machine) exists(path string) bool { return m.Disk.Exists(path) == machine.Yes }

// files writes those of wanted that differ, and removes those of ours that are not wanted.
func (m Machine) files(wanted map[string][]byte, mode fs.FileMode, ours []string) []concern.Step {
	var steps []concern.Step
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		if !bytes.Equal(m.Disk.Content(path), wanted[path]) {
			steps = append(steps, concern.Step{Name: "write " + path, Apply: func(context.Context) error {
				return m.Disk.Write(path, wanted[path], mode)
			}})
		}
	}
	for _, path := range ours {
		if wanted[path] == nil {
			steps = append(steps, concern.Step{Name: "remove " + path, Apply: func(context.Context) error { return m.Disk.Remove(path) }})
		}
	}
	return steps
}

// StaticPods keeps the manifests of pods, by their short names.
func (m Machine) StaticPods(pods map[string]string) []concern.Step {
	wanted := map[string][]byte{}
	for name, manifest := range pods {
		// The comment also keeps the kubelet from taking YAML that starts with a brace for JSON.
		wanted[filepath.Join(paths.Manifests, prefix+name+".yaml")] = []byte("# Written by kairos-kubeadm from node.staticPods.\n" + manifest + "\n")
	}
	return m.files(wanted, 0o600, m.Disk.Glob(filepath.Join(paths.Manifests, prefix+"*.yaml")))
}

// Modes takes from others all access to files and directories.
func (m Machine) Modes(names []string) []concern.Step {
	var steps []concern.Step
	for _, name := range names {
		if info, err := m.Disk.Stat(name); err == nil && info.Mode().Perm()&0o077 != 0 {
			steps = append(steps, concern.Step{Name: "make " + name + " private", Apply: func(context.Context) error {
				return m.Disk.Chmod(name, info.Mode().Perm()&^0o077)
			}})
		}
	}
	return steps
}
