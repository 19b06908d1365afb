package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/tests/sim/disk"
)

const diskLatency = 4 * time.Millisecond

// files are a host's as a process reaches them.
type files struct{ *process }

type lock struct {
	path      string
	owner     *process
	exclusive bool
}

// find fails at times while the disk is flaky.
func (f files) find(op, path string) (file *disk.File, err error) {
	ofKubernetes := func() bool {
		return strings.HasPrefix(path, paths.Kubernetes) || strings.HasPrefix(path, paths.Kubelet) || strings.HasPrefix(path, paths.EtcdData)
	}
	if f.unreadable != "" && path == f.unreadable || f.flaky != 0 && ofKubernetes() && f.fails(diskProbes, op+path) {
		return nil, &fs.PathError{Op: op, Path: path, Err: syscall.EIO}
	}
	if file = f.disk.Find(path); file == nil {
		return nil, &fs.PathError{Op: op, Path: path, Err: syscall.ENOENT}
	}
	return file, nil
}

func inspect[T any](f files, op, path string, read func(*disk.File) T) (value T, err error) {
	err = f.now(func() error {
		file, err := f.find(op, path)
		if err == nil {
			value = read(file)
		}
		return err
	})
	return value, err
}

func (f files) ReadFile(path string) ([]byte, error) {
	if path == "/proc/uptime" {
		// The kernel has run for a moment when a host boots.
		return fmt.Appendf(nil, "%.2f 0.00\n", time.Since(f.booted).Seconds()+1), nil
	}
	content, err := inspect(f, "open", path, (*disk.File).Content)
	return slices.Clip(content), err
}

func (f files) ReadDir(path string) ([]fs.DirEntry, error) {
	return inspect(f, "open", path, (*disk.File).Entries)
}

func (f files) Stat(path string) (fs.FileInfo, error) {
	return inspect(f, "stat", path, (*disk.File).Info)
}

func (f files) Lstat(path string) (fs.FileInfo, error) { return f.Stat(path) }

func (f files) Resolve(path string) (string, error) {
	return inspect(f, "lstat", path, func(*disk.File) string { return path })
}

func (f files) Open(path string) (machine.File, error) {
	return inspect(f, "open", path, func(file *disk.File) machine.File { return &handle{f, file, bytes.NewReader(file.Content())} })
}

func (f files) Append(path string) (machine.File, error) { return f.Open(path) }

func (f files) Space(string) (machine.Space, error) {
	return machine.Space{Free: f.free, Total: 64 << 30}, nil
}

func (files) Writable(string) error { return nil }

func (f files) CreateTemp(dir, pattern string) (file machine.File, path string, err error) {
	err = f.now(func() error {
		f.temporaries++
		path = filepath.Join(dir, strings.Replace(pattern, "*", strconv.Itoa(f.temporaries), 1))
		made, err := f.disk.Create(path, 0o600)
		file = &handle{f, made, bytes.NewReader(nil)}
		return err
	})
	return file, path, err
}

func (f files) Mkdir(path string, mode fs.FileMode) error {
	return f.now(func() error { _, err := f.disk.Create(path, fs.ModeDir|mode); return err })
}

// unpacked matches the random names of a restore's directories.
var unpacked = regexp.MustCompile(`[A-Z0-9]{26}`)

// alter is a change to path, which is no effect if only the product's reports or its unfinished files are concerned.
func (f files) alter(verb, path string, do func() error) error {
	if path == paths.Status || path == paths.RunScreen || strings.HasSuffix(path, ".tmp") {
		return f.ask(context.Background(), "report", diskLatency, do)
	}
	if strings.Contains(path, "/restore/") || strings.Contains(path, "/rebuilding/") {
		path = unpacked.ReplaceAllString(path, "…")
	}
	return f.change(context.Background(), verb+" "+path, diskLatency, do)
}

func (f files) Overwrite(path string, data []byte, _ fs.FileMode) error {
	return f.alter("overwrite", path, func() error { f.disk.Write(path, slices.Clone(data)); return nil })
}

func (f files) Rename(from, to string) error {
	return f.alter("write", to, func() error { return f.disk.Rename(from, to) })
}

func (f files) RemoveAll(path string) error {
	if _, err := f.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return f.alter("remove", path, func() error { f.disk.Remove(path); return nil })
}

func (f files) update(verb, path string, change func(*disk.File)) error {
	return f.alter(verb, path, func() error {
		file, err := f.find(verb, path)
		if err == nil {
			change(file)
		}
		return err
	})
}

func (f files) Chmod(path string, mode fs.FileMode) error {
	return f.update("chmod", path, func(file *disk.File) { file.SetMode(mode) })
}

func (f files) SetModified(path string, at time.Time) error {
	return f.update("date", path, func(file *disk.File) { file.SetModified(at) })
}

func (f files) Sync(path string) error {
	return f.ask(context.Background(), "sync", diskLatency, func() error {
		file := f.disk.Find(path)
		if file == nil {
			return &fs.PathError{Op: "open", Path: path, Err: syscall.ENOENT}
		}
		f.disk.Sync(file)
		return nil
	})
}

func (f files) SyncAll() {
	_ = f.ask(context.Background(), "sync all", diskLatency, func() error { f.disk.SyncAll(); return nil })
}

func (f files) Lock(path string, exclusive bool) (release func(), err error) {
	own := &lock{path, f.process, exclusive}
	release = func() {
		f.world.locked(func() { f.locks = slices.DeleteFunc(f.locks, func(l *lock) bool { return l == own }) })
	}
	return release, f.now(func() error {
		if slices.ContainsFunc(f.locks, func(l *lock) bool { return l.path == path && (exclusive || l.exclusive) }) {
			return machine.ErrLocked
		}
		f.locks = append(f.locks, own)
		if !f.disk.Has(path) {
			f.disk.Put(path, nil)
		}
		return nil
	})
}

func (f files) Mounts() (points []string, err error) {
	err = f.now(func() error { points = slices.Clone(f.mounts); return nil })
	return points, err
}

func (files) MountOf(string) (machine.Mount, error) {
	return machine.Mount{Device: "/dev/sda5", Root: "/usr/local"}, nil
}

func (f files) Unmount(path string) error {
	return f.alter("unmount", path, func() error {
		f.mounts = slices.DeleteFunc(slices.Clone(f.mounts), func(point string) bool { return point == path })
		return nil
	})
}

// handle is an open file. It is only ever appended to.
type handle struct {
	files files
	file  *disk.File
	*bytes.Reader
}

func (h *handle) Write(data []byte) (int, error) {
	return len(data), h.files.now(func() error {
		h.files.disk.Fill(h.file, append(h.file.Content(), data...))
		h.Reset(h.file.Content())
		return nil
	})
}

func (h *handle) Stat() (info fs.FileInfo, err error) {
	err = h.files.now(func() error { info = h.file.Info(); return nil })
	return info, err
}

func (h *handle) Chmod(mode fs.FileMode) error {
	return h.files.now(func() error { h.file.SetMode(mode); return nil })
}

func (h *handle) Sync() error {
	return h.files.ask(context.Background(), "sync file", diskLatency, func() error { h.files.disk.Sync(h.file); return nil })
}

func (*handle) Close() error { return nil }
