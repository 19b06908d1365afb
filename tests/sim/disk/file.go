package disk

import (
	"io/fs"
	"slices"
	"strings"
	"time"
)

// Info is what the file is like now.
func (f *File) Info() fs.FileInfo { return new(*f) }

// Content must not be changed.
func (f *File) Content() []byte { return f.content }

// Entries are a directory's, by name.
func (f *File) Entries() []fs.DirEntry {
	entries := make([]fs.DirEntry, 0, len(f.children))
	for _, child := range f.children {
		entries = append(entries, fs.FileInfoToDirEntry(child.Info()))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

// SetMode changes the permissions.
func (f *File) SetMode(mode fs.FileMode) { f.mode = f.mode.Type() | mode.Perm() }

// SetModified changes the date.
func (f *File) SetModified(at time.Time) { f.modified = at }

func (f *File) Name() string       { return f.name }
func (f *File) Size() int64        { return int64(len(f.content)) }
func (f *File) Mode() fs.FileMode  { return f.mode }
func (f *File) ModTime() time.Time { return f.modified }
func (f *File) IsDir() bool        { return f.mode.IsDir() }
func (f *File) Sys() any           { return nil }
