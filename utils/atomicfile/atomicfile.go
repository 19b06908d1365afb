// Package atomicfile changes files so that a power cut leaves either the old
// content or the new. Each function returns only when the change is on disk.
package atomicfile

import (
	"io"
	"io/fs"

	"kairos-kubeadm/internal/machine/linux"
)

// Write replaces the file at path. Missing parents are made with mode 0700 if
// only the owner may read the file, otherwise 0755.
func Write(path string, data []byte, mode fs.FileMode) error {
	return linux.Disk.Write(path, data, mode)
}

// WriteFrom is Write for a stream. If the stream fails, path is untouched.
func WriteFrom(path string, content io.Reader, mode fs.FileMode) error {
	return linux.Disk.WriteFrom(path, content, mode)
}

// Copy replaces target with the content and mode of source.
func Copy(source, target string) error { return linux.Disk.Copy(source, target) }

// Rename moves a file or directory within one file system.
func Rename(source, target string) error { return linux.Disk.Move(source, target) }

// Remove deletes path and anything below it. A missing path is no error.
func Remove(path string) error { return linux.Disk.Remove(path) }

// Sync flushes a file, or a directory's entries, to disk.
func Sync(path string) error { return linux.Disk.Sync(path) }
