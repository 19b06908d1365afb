package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

const (
	importTries = 3
	// brokenArchivePause is long, since the cause is mostly the file; but it may be a full disk.
	brokenArchivePause = 10 * time.Minute
)

type brokenArchive struct {
	file  state.Archive
	cause string
	at    time.Time
}

func sameFile(record state.Archive, info fs.FileInfo) bool {
	return record.Size == info.Size() && record.Modified.Equal(info.ModTime())
}

func (s *step) archives() []containerd.Archive {
	root := paths.Root(s.config.RootPath)
	return containerd.Archives(s.machine.Disk, paths.ImageArchives, root.Join("/opt/kube-images"), "/opt/kube-images", cmp.Or(s.config.LocalImagesPath, root.Join("/opt/content/images")))
}

func (s *step) observeArchives(images map[string]bool) {
	archives := s.archives()
	for path := range s.State.Archives {
		// Without a config, the directories that it named are not known.
		if s.config.Role != "" && !slices.ContainsFunc(archives, func(a containerd.Archive) bool { return a.Path == path }) {
			s.RemovedArchives = append(s.RemovedArchives, path)
		}
	}
	for _, archive := range archives {
		broken, imported := s.brokenArchives[archive.Path], s.State.Archives[archive.Path]
		switch {
		case sameFile(broken.file, archive.Info) && time.Since(broken.at) < brokenArchivePause:
			s.BrokenArchives = append(s.BrokenArchives, archive.Path+": "+broken.cause)
		case !sameFile(imported, archive.Info) || slices.ContainsFunc(imported.Images, func(tag string) bool { return !images[tag] }):
			s.PendingArchives = append(s.PendingArchives, archive.Path)
			if s.canWait(archive.Path) {
				s.LaterArchives = append(s.LaterArchives, archive.Path)
			}
		}
	}
}

func (s *step) importImages(ctx context.Context) error {
	needed := slices.DeleteFunc(slices.Clone(s.PendingArchives), func(path string) bool { return slices.Contains(s.LaterArchives, path) })
	return s.startImports(ctx, needed)()
}

// startImports works in the background. finish waits, and notes a failure against its archive, so that it stops neither the others nor the node.
func (s *step) startImports(ctx context.Context, wanted []string) (finish func() error) {
	archives := slices.DeleteFunc(s.archives(), func(a containerd.Archive) bool { return !slices.Contains(wanted, a.Path) })
	if len(archives) == 0 {
		return func() error { return nil }
	}
	// The smallest first: among them is the sandbox image, which every pod needs.
	slices.SortFunc(archives, func(a, b containerd.Archive) int { return cmp.Compare(a.Info.Size(), b.Info.Size()) })
	tags, failures := make([][]string, len(archives)), make([]error, len(archives))
	target, done := s.runtime(), make(chan struct{})
	go func() {
		defer close(done)
		var imports errgroup.Group
		imports.SetLimit(min(2*runtime.NumCPU(), 8))
		for i, archive := range archives {
			imports.Go(func() error {
				tags[i], failures[i] = s.importArchive(ctx, target, archive.Path)
				return nil
			})
		}
		_ = imports.Wait()
		// An old containerd does not sync what it unpacks, and a torn layer would outlive the record of it.
		s.machine.Disk.SyncAll()
	}()
	return func() error {
		<-done
		// With the runtime gone, the failures are not the archives'.
		if _, err := target.Images(ctx); err != nil {
			return fmt.Errorf("list images: %w", err)
		}
		all := map[string]state.Archive{}
		maps.Copy(all, s.State.Archives)
		for i, archive := range archives {
			record := state.Archive{Size: archive.Info.Size(), Modified: archive.Info.ModTime(), Images: tags[i]}
			if failures[i] != nil {
				s.brokenArchives[archive.Path] = brokenArchive{record, failures[i].Error(), time.Now()}
				continue
			}
			all[archive.Path] = record
			s.log.Infof("Imported %s.", archive.Path)
		}
		if !slices.Contains(failures, nil) {
			return nil
		}
		return s.recordArchives(ctx, all)
	}
}

func (s *step) releaseImages(ctx context.Context) error {
	all := maps.Clone(s.State.Archives)
	maps.DeleteFunc(all, func(path string, _ state.Archive) bool { return slices.Contains(s.RemovedArchives, path) })
	return s.recordArchives(ctx, all)
}

// recordArchives first leaves to garbage collection the images that no archive holds any more.
func (s *step) recordArchives(ctx context.Context, archives map[string]state.Archive) error {
	present, err := s.runtime().Images(ctx)
	if err != nil {
		return err
	}
	for _, record := range archives {
		for _, tag := range record.Images {
			delete(present, tag)
		}
	}
	for _, record := range s.State.Archives {
		for _, tag := range record.Images {
			if present[tag] && tag != s.State.SandboxImage {
				if err := s.runtime().Pin(ctx, tag, false); err != nil {
					return err
				}
			}
		}
	}
	return s.remember(func(stored *state.State) { stored.Archives = archives })
}

// importArchive returns the tags that it has pinned. It tries again, since the user's own stages may restart containerd meanwhile.
func (s *Node) importArchive(ctx context.Context, target containerd.Runtime, path string) (pinned []string, err error) {
	tries := 0
	err = retry.Until(ctx, 2*time.Hour, time.Second, func(ctx context.Context) (err error) {
		if err = target.Import(ctx, path); err == nil {
			pinned, err = pinListed(ctx, target, containerd.Tags(s.machine.Disk, path))
		}
		if tries++; err != nil && tries == importTries {
			return retry.Stop(err)
		}
		return err
	})
	return pinned, err
}

// pinListed leaves out a tag that the runtime does not show, which would be wanted again for ever.
func pinListed(ctx context.Context, target containerd.Runtime, tags []string) ([]string, error) {
	// The kubelet's view of the images follows a moment later, and a name may be spelt otherwise there.
	_ = retry.Until(ctx, 3*time.Second, 50*time.Millisecond, func(ctx context.Context) error {
		present, err := target.Images(ctx)
		if i := slices.IndexFunc(tags, func(tag string) bool { return !present[tag] }); err == nil && i >= 0 {
			err = fmt.Errorf("%s is not listed", tags[i])
		}
		return err
	})
	present, err := target.Images(ctx)
	tags = slices.DeleteFunc(tags, func(tag string) bool { return !present[tag] })
	for _, tag := range tags {
		err = errors.Join(err, target.Pin(ctx, tag, true))
	}
	return tags, err
}
