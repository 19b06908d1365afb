package machine

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"
)

const followInterval = 50 * time.Millisecond

// Follow syncs each of dirs, and the regular files directly in them, whenever
// they change. The returned function makes a last pass and stops.
func (d Disk) Follow(dirs ...string) (stop func()) {
	seen := map[string]stamp{}
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(followInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				d.syncChanged(dirs, seen)
			case <-quit:
				if !d.syncChanged(dirs, seen) {
					// There is no next pass, and the caller is about to rely on these files.
					d.SyncAll()
				}
				return
			}
		}
	}()
	return func() { close(quit); <-done }
}

type stamp struct{ modified, size int64 }

// syncChanged reports whether it has missed nothing. Files may come and go meanwhile.
func (d Disk) syncChanged(dirs []string, seen map[string]stamp) (whole bool) {
	whole = true
	worked := func(err error) bool {
		whole = whole && (err == nil || errors.Is(err, fs.ErrNotExist))
		return err == nil
	}
	visit := func(path string) {
		info, err := d.Stat(path)
		if !worked(err) {
			return
		}
		now := stamp{info.ModTime().UnixNano(), info.Size()}
		if seen[path] != now && worked(d.Sync(path)) {
			seen[path] = now
		}
	}
	for _, dir := range dirs {
		entries, err := d.ReadDir(dir)
		worked(err)
		for _, entry := range entries {
			if entry.Type().IsRegular() {
				visit(filepath.Join(dir, entry.Name()))
			}
		}
		visit(dir)
	}
	return whole
}
