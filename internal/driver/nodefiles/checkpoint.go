package nodefiles

import (
	"bytes"
	"os"
	"slices"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/utils/atomicfile"
)

func (f Files) saved(name string) string { return f.Root.Join(paths.Checkpoint, name) }

// Checkpoint copies the files, so that a change to them can be undone.
func (f Files) Checkpoint() error {
	if err := f.DropCheckpoint(); err != nil {
		return err
	}
	for _, name := range f.Existing() {
		if err := atomicfile.Copy(f.Root.Join(name), f.saved(name)); err != nil {
			return err
		}
	}
	return nil
}

// DropCheckpoint removes the copies.
func (f Files) DropCheckpoint() error { return atomicfile.Remove(f.Root.Join(paths.Checkpoint)) }

// Changed lists the files that differ from the checkpoint or have gone since.
func (f Files) Changed() []string {
	return slices.DeleteFunc(f.names(), func(name string) bool {
		before, err := os.ReadFile(f.saved(name))
		now, _ := os.ReadFile(f.Root.Join(name))
		return err != nil || bytes.Equal(before, now)
	})
}

// Damaged lists the checkpoint's files that are now torn or gone. Those that were properly replaced are not.
func (f Files) Damaged() []string {
	return slices.DeleteFunc(f.names(), func(name string) bool {
		info, err := os.Stat(f.saved(name))
		if err != nil || info.Size() == 0 {
			return true
		}
		return f.exists(name) && (!f.torn(name) || !slices.Contains(f.Changed(), name))
	})
}

// Restore puts the checkpoint's copies of names back.
func (f Files) Restore(names []string) error {
	for _, name := range names {
		if err := atomicfile.Copy(f.saved(name), f.Root.Join(name)); err != nil {
			return err
		}
	}
	return nil
}
