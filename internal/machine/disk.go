package machine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"kairos-kubeadm/utils/retry"
)

// Disk is Files with the product's ways of using them.
type Disk struct{ Files }

// Content is a file's, or nil if it cannot be read. What is to be written back needs ReadOptional.
func (d Disk) Content(path string) []byte {
	data, _ := d.ReadFile(path)
	return data
}

// ReadOptional takes a missing file for an empty one, and fails on one that cannot be read.
func (d Disk) ReadOptional(path string) ([]byte, error) {
	data, err := d.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Tail is the whole lines among the last bytes of a file.
func (d Disk) Tail(path string, most int64) ([]byte, error) {
	file, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	start := max(0, info.Size()-most)
	data, err := io.ReadAll(io.NewSectionReader(file, start, most))
	if start > 0 {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return data, err
}

// asFS lets package fs walk a disk, by whole paths.
type asFS struct{ Files }

func (f asFS) Open(path string) (fs.File, error) { return f.Files.Open(path) }

// Glob lists the paths that match a pattern. A malformed one matches none.
func (d Disk) Glob(pattern string) []string {
	matches, _ := fs.Glob(asFS(d), pattern)
	return matches
}

// Walk is fs.WalkDir.
func (d Disk) Walk(root string, visit fs.WalkDirFunc) error { return fs.WalkDir(asFS(d), root, visit) }

// Nearest is path if that exists, else the first of its parents that may.
func (d Disk) Nearest(path string) string {
	for d.Exists(path) == No && filepath.Dir(path) != path {
		path = filepath.Dir(path)
	}
	return path
}

// Locked reports whether a process holds the lock at path for itself alone.
func (d Disk) Locked(path string) bool {
	if d.Exists(path) != Yes {
		return false
	}
	release, err := d.Lock(path, false)
	if err == nil {
		release()
	}
	return errors.Is(err, ErrLocked)
}

// AwaitLock takes the lock at path. It outwaits those who hold it for an instant, as Locked does.
func (d Disk) AwaitLock(ctx context.Context, path string) (release func(), err error) {
	if err := d.MakeDirs(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	err = retry.Until(ctx, time.Second, 20*time.Millisecond, func(context.Context) (err error) {
		release, err = d.Lock(path, true)
		return err
	})
	return release, err
}

// IsVolatile reports whether what is written to a path, which need not exist yet, is known to be gone after a reboot.
func (d Disk) IsVolatile(path string) bool {
	mount, err := d.MountOf(d.Nearest(path))
	return err == nil && mount.Volatile
}

// BootID is the kernel's, which a Node reports too.
func (d Disk) BootID() string {
	return strings.TrimSpace(string(d.Content("/proc/sys/kernel/random/boot_id")))
}
