// Package site fits a machine to its site. Each function compares one concern
// with the machine and returns the steps that remain, so a settled node has
// none. What we made is told by a name or a mark, so that it can be undone.
package site

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/host"
	"kairos-kubeadm/utils/atomicfile"
	"kairos-kubeadm/utils/command"
)

// prefix begins the names of our files in other programs' directories.
const prefix = "kairos-kubeadm-"

// Machine is the one under Root.
type Machine struct {
	Root paths.Root
	// Run runs a program. It is nil on a node, and set by tests.
	Run func(ctx context.Context, name string, args ...string) (string, error)
}

func (m Machine) run(ctx context.Context, name string, args ...string) (string, error) {
	if m.Run != nil {
		return m.Run(ctx, name, args...)
	}
	return command.Command{Name: name, Args: args}.Run(ctx)
}

func (m Machine) read(path string) []byte {
	data, _ := os.ReadFile(m.Root.Join(path))
	return data
}

func (m Machine) exists(path string) bool {
	_, err := os.Stat(m.Root.Join(path))
	return err == nil
}

// glob gives paths as they are on the node.
func (m Machine) glob(pattern string) []string {
	found, _ := filepath.Glob(m.Root.Join(pattern))
	for i, path := range found {
		relative, _ := filepath.Rel(m.Root.Join(), path)
		found[i] = "/" + relative
	}
	return found
}

// files writes those of wanted that differ, and removes those of ours that are not wanted.
func (m Machine) files(wanted map[string][]byte, mode fs.FileMode, ours []string) []host.Step {
	var steps []host.Step
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		if !bytes.Equal(m.read(path), wanted[path]) {
			steps = append(steps, host.Step{Name: "write " + path, Apply: func(context.Context) error {
				return atomicfile.Write(m.Root.Join(path), wanted[path], mode)
			}})
		}
	}
	for _, path := range ours {
		if wanted[path] == nil {
			steps = append(steps, host.Step{Name: "remove " + path, Apply: func(context.Context) error { return atomicfile.Remove(m.Root.Join(path)) }})
		}
	}
	return steps
}

// StaticPods keeps the manifests of pods, by their short names.
func (m Machine) StaticPods(pods map[string]string) []host.Step {
	wanted := map[string][]byte{}
	for name, manifest := range pods {
		// The comment also keeps the kubelet from taking YAML that starts with a brace for JSON.
		wanted[filepath.Join(paths.Manifests, prefix+name+".yaml")] = []byte("# Written by kairos-kubeadm from node.staticPods.\n" + manifest + "\n")
	}
	return m.files(wanted, 0o600, m.glob(filepath.Join(paths.Manifests, prefix+"*.yaml")))
}

// Modes takes from others all access to files and directories.
func (m Machine) Modes(names []string) []host.Step {
	var steps []host.Step
	for _, name := range names {
		if info, err := os.Stat(m.Root.Join(name)); err == nil && info.Mode().Perm()&0o077 != 0 {
			steps = append(steps, host.Step{Name: "make " + name + " private", Apply: func(context.Context) error {
				return os.Chmod(m.Root.Join(name), info.Mode().Perm()&^0o077)
			}})
		}
	}
	return steps
}
