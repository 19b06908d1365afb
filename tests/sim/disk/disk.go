// Package disk is a file system in memory that loses what was not synced. It behaves like a journalling one: changes to
// directories reach the disk in their order, and a file's content on its own. It is not safe for concurrent use.
package disk

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// What is older than these has reached the disk by itself, as with ext4's and Linux's defaults.
const (
	commitInterval = 5 * time.Second
	writeback      = 30 * time.Second
)

// Disk is one machine's files.
type Disk struct {
	root *File
	// journal has the changes to directories that may yet be lost, and dirty the files whose content may.
	journal []change
	dirty   []*File
}

// File is a file or a directory, and its fs.FileInfo.
type File struct {
	name     string
	mode     fs.FileMode
	modified time.Time
	children map[string]*File
	// Content is replaced, never changed in place, so that clones share it.
	content, synced []byte
}

type change struct {
	at        time.Time
	dir, file *File
	undo      func()
}

// New returns an empty disk.
func New() *Disk { return &Disk{root: &File{mode: fs.ModeDir | 0o755, children: map[string]*File{}}} }

// Clone returns a disk with the same files, all synced.
func (d *Disk) Clone() *Disk { return &Disk{root: d.root.clone()} }

func (f *File) clone() *File {
	copied := *f
	if copied.synced = f.content; f.IsDir() {
		copied.children = make(map[string]*File, len(f.children))
		for name, child := range f.children {
			copied.children[name] = child.clone()
		}
	}
	return &copied
}

// Find returns the file at path, or nil.
func (d *Disk) Find(path string) *File {
	file := d.root
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && file != nil {
			file = file.children[name]
		}
	}
	return file
}

// Content is that of the file at path, or nil. It must not be changed.
func (d *Disk) Content(path string) []byte {
	if file := d.Find(path); file != nil {
		return file.content
	}
	return nil
}

// Has reports whether there is a file or directory at path.
func (d *Disk) Has(path string) bool { return d.Find(path) != nil }

func (d *Disk) link(dir *File, name string, file *File) (undo func()) {
	before := dir.children[name]
	set := func(file *File) {
		if delete(dir.children, name); file != nil {
			dir.children[name], file.name = file, name
		}
	}
	set(file)
	dir.modified = time.Now()
	return func() { set(before) }
}

// Create makes an empty file, or with fs.ModeDir a directory.
func (d *Disk) Create(path string, mode fs.FileMode) (*File, error) {
	dir := d.Find(filepath.Dir(path))
	switch {
	case dir == nil || !dir.IsDir():
		return nil, syscall.ENOENT
	case d.Has(path):
		return nil, syscall.EEXIST
	}
	file := &File{mode: mode, modified: time.Now()}
	if mode.IsDir() {
		file.children = map[string]*File{}
	}
	d.journal = append(d.journal, change{time.Now(), dir, file, d.link(dir, filepath.Base(path), file)})
	return file, nil
}

// Fill replaces a file's content.
func (d *Disk) Fill(file *File, content []byte) {
	if file.content, file.modified = content, time.Now(); !slices.Contains(d.dirty, file) {
		d.dirty = append(d.dirty, file)
	}
}

// Write is a program's plain write, in place, with any parents made.
func (d *Disk) Write(path string, content []byte) *File {
	file := d.Find(path)
	if file == nil {
		d.MakeDirs(filepath.Dir(path))
		file, _ = d.Create(path, 0o600)
	}
	d.Fill(file, content)
	return file
}

// Put is Write for what is there for good at once. It leaves other changes as unsafe as they were.
func (d *Disk) Put(path string, content []byte) *File {
	pending := len(d.journal)
	file := d.Write(path, content)
	d.journal, file.synced = d.journal[:pending], content
	d.dirty = slices.DeleteFunc(d.dirty, func(other *File) bool { return other == file })
	return file
}

// MakeDirs makes a directory and its parents.
func (d *Disk) MakeDirs(dir string) {
	if !d.Has(dir) {
		d.MakeDirs(filepath.Dir(dir))
		_, _ = d.Create(dir, fs.ModeDir|0o755)
	}
}

// Rename moves a file or directory.
func (d *Disk) Rename(from, to string) error {
	file, source, target := d.Find(from), d.Find(filepath.Dir(from)), d.Find(filepath.Dir(to))
	if file == nil || target == nil {
		return syscall.ENOENT
	} else if present := d.Find(to); present != nil && len(present.children) > 0 {
		return syscall.ENOTEMPTY
	}
	putBack, takeAway := d.link(source, filepath.Base(from), nil), d.link(target, filepath.Base(to), file)
	d.journal = append(d.journal, change{time.Now(), target, nil, func() { takeAway(); putBack() }})
	return nil
}

// Remove deletes path and anything below it.
func (d *Disk) Remove(path string) {
	if dir := d.Find(filepath.Dir(path)); d.Has(path) {
		d.journal = append(d.journal, change{time.Now(), dir, nil, d.link(dir, filepath.Base(path), nil)})
	}
}

// Sync saves a file's content and its making, or a directory's entries, and with them all earlier changes to directories.
func (d *Disk) Sync(file *File) {
	file.synced = file.content
	d.dirty = slices.DeleteFunc(d.dirty, func(other *File) bool { return other == file })
	for i, c := range slices.Backward(d.journal) {
		if c.dir == file || c.file == file {
			d.journal = d.journal[i+1:]
			return
		}
	}
}

// SyncAll saves everything.
func (d *Disk) SyncAll() {
	for _, file := range d.dirty {
		file.synced = file.content
	}
	d.journal, d.dirty = nil, nil
}

// Fate is what a power cut does to a change that was not synced.
type Fate int

// A file that is Torn is empty. A change to a directory that is Lost takes the later ones along.
const (
	Kept Fate = iota
	Torn
	Lost
)

// LosePower asks fate about each change that was not synced.
func (d *Disk) LosePower(fate func() Fate) {
	if i := slices.IndexFunc(d.journal, func(c change) bool { return time.Since(c.at) < commitInterval && fate() == Lost }); i >= 0 {
		for _, c := range slices.Backward(d.journal[i:]) {
			c.undo()
		}
	}
	for _, file := range d.dirty {
		if time.Since(file.modified) < writeback {
			file.content = [...][]byte{Kept: file.content, Torn: {}, Lost: file.synced}[fate()]
		}
	}
	d.SyncAll()
}
