package kubeadm

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/staticpod"
)

// Manifests are the static pods that kubeadm would make of documents, patches included. The node's own are not touched.
func (r Runner) Manifests(ctx context.Context, documents Documents) (map[part.Name]staticpod.Pod, error) {
	const dir = paths.Run + "/preview"
	if err := errors.Join(r.Machine.Disk.RemoveAll(dir), r.Machine.Disk.MakeDirs(dir, 0o700)); err != nil {
		return nil, err
	}
	defer func() { _ = r.Machine.Disk.RemoveAll(dir) }()
	r.Env, r.Log = append(slices.Clone(r.Env), "KUBEADM_INIT_DRYRUN_DIR="+dir), nil
	for _, phase := range [][]string{{"etcd", "local"}, {"control-plane", "all"}} {
		if err := r.RunWith(ctx, documents, slices.Concat([]string{"init", "phase"}, phase, []string{"--dry-run"})...); err != nil {
			return nil, err
		}
	}
	pods := map[part.Name]staticpod.Pod{}
	// Older releases make a directory of their own inside.
	err := r.Machine.Disk.Walk(dir, func(path string, entry fs.DirEntry, err error) error {
		if component := part.Name(strings.TrimSuffix(filepath.Base(path), ".yaml")); err == nil && slices.Contains(part.StaticPods, component) && !entry.IsDir() {
			pods[component], err = staticpod.Read(r.Machine.Disk, filepath.Dir(path), component)
		}
		return err
	})
	if err == nil && len(pods) == 0 {
		// Or a change would count as done, with no manifest written.
		err = errors.New("kubeadm's dry run has left no manifest in " + dir)
	}
	return pods, err
}

// ImageOf is the image that kubeadm would run a component from, or "" if it runs none, as with an external etcd.
func (r Runner) ImageOf(ctx context.Context, documents Documents, component part.Name) (image string, err error) {
	r.Log = func(line string) {
		// kubeadm's warnings are among the lines.
		if line = strings.TrimSpace(line); strings.Contains(line, "/"+string(component)+":") && !strings.Contains(line, " ") {
			image = line
		}
	}
	err = r.RunWith(ctx, documents, "config", "images", "list")
	return image, err
}
