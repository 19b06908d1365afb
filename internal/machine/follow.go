package machine

import (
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
				d.syncChanged(dirs, seen)
				return
			}
		}
	}()
	return func() { close(quit); <-done }
}

type stamp struct{ modified, size int64 }

// syncChanged ignores errors: files come and go, and the next pass tries again.
func (d Disk) syncChanged(dirs []string, seen map[string]stamp) {
	visit := func(path string) {
		info, err := d.Stat(path)
		if err != nil {
			return
		}
		now := stamp{info.ModTime().UnixNano(), info.Size()}
		if seen[path] != now && d.Sync(path) == nil {
			seen[path] = now
		}
	}
	for _, dir := range dirs {
		entries, _ := d.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type().IsRegular() {
				visit(filepath.Join(dir, entry.Name()))
			}
		}
		visit(dir)
	}
}
