package machine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
)

// A power cut leaves either the old content or the new of what these change. Each returns only when the change is on disk.

// Write replaces the file at path. Missing parents are made with mode 0700 if only the owner may read the file, otherwise 0755.
func (d Disk) Write(path string, data []byte, mode fs.FileMode) error {
	return d.WriteFrom(path, bytes.NewReader(data), mode)
}

// WriteFrom is Write for a stream. If the stream fails, path is untouched.
func (d Disk) WriteFrom(path string, content io.Reader, mode fs.FileMode) (err error) {
	dir, dirMode := filepath.Dir(path), fs.FileMode(0o755)
	if mode&0o044 == 0 {
		dirMode = 0o700
	}
	if err := d.MakeDirs(dir, dirMode); err != nil {
		return err
	}
	// The leading dot hides the unfinished file from programs that watch the directory.
	temp, name, err := d.CreateTemp(dir, "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = temp.Close()
			_ = d.RemoveAll(name)
		}
	}()
	if _, err := io.Copy(temp, content); err != nil {
		return err
	}
	if err := errors.Join(temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := d.Rename(name, path); err != nil {
		return err
	}
	return d.Sync(dir)
}

// Edit replaces the content of a file, if there is one, unless change returns nil or the same. Its mode stays, and so does a link to it.
func (d Disk) Edit(path string, change func([]byte) ([]byte, error)) error {
	target, err := d.Resolve(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	info, errInfo := d.Stat(target)
	before, errRead := d.ReadFile(target)
	if err := cmp.Or(err, errInfo, errRead); err != nil {
		return err
	}
	after, err := change(before)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if after == nil || bytes.Equal(before, after) {
		// A writer that was killed may not have got to its last sync.
		return d.Sync(filepath.Dir(target))
	}
	return d.Write(target, after, info.Mode().Perm())
}

// Copy replaces target with the content and mode of source.
func (d Disk) Copy(source, target string) error {
	file, err := d.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return d.WriteFrom(target, file, info.Mode().Perm())
}

// Move renames a file or directory within one file system.
func (d Disk) Move(source, target string) error {
	if err := d.Rename(source, target); err != nil {
		return err
	}
	return errors.Join(d.Sync(filepath.Dir(target)), d.Sync(filepath.Dir(source)))
}

// Remove deletes path and anything below it. A missing path is no error.
func (d Disk) Remove(path string) error {
	if _, err := d.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := d.RemoveAll(path); err != nil {
		return err
	}
	if err := d.Sync(filepath.Dir(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// MakeDirs makes dir and its missing parents.
func (d Disk) MakeDirs(dir string, mode fs.FileMode) error {
	if _, err := d.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.MakeDirs(filepath.Dir(dir), mode); err != nil {
		return err
	}
	if err := d.Mkdir(dir, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.Sync(filepath.Dir(dir))
}

// SyncTree flushes what another program has written in dir.
func (d Disk) SyncTree(dir string) error {
	return cmp.Or(d.Walk(dir, func(path string, _ fs.DirEntry, err error) error { return cmp.Or(err, d.Sync(path)) }), d.Sync(filepath.Dir(dir)))
}
