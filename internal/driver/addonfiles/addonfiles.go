// Package addonfiles reads the files that add-ons are made of.
package addonfiles

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"kairos-kubeadm/internal/machine"
)

const largestFile = 16 << 20

// File is a manifest, or why it cannot be had.
type File struct {
	Path, Text string
	Err        error
}

// In has a directory's manifests by the add-on's name, also where a part of it cannot be read.
func In(disk machine.Disk, dir string) (map[string]File, error) {
	found := map[string]File{}
	err := disk.Walk(dir, func(whole string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(dir, whole)
		if err == nil && relative == "." && !entry.IsDir() {
			return syscall.ENOTDIR
		} else if err != nil || relative == "." {
			return err
		}
		hidden, extension := strings.HasPrefix(entry.Name(), "."), path.Ext(relative)
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			return nil
		}
		name, file := strings.TrimSuffix(relative, extension), File{Path: path.Join(dir, relative)}
		file.Text, file.Err = Read(disk, file.Path)
		if other, taken := found[name]; taken {
			file.Err = fmt.Errorf("%s has the same name", other.Path)
		}
		found[name] = file
		return nil
	})
	if failure, ok := errors.AsType[*fs.PathError](err); ok && !strings.Contains(failure.Path, dir+"/") {
		err = failure.Err
	}
	return found, err
}

// Read has the content of a manifest or a chart.
func Read(disk machine.Disk, file string) (string, error) {
	if info, err := disk.Stat(file); err == nil && (!info.Mode().IsRegular() || info.Size() > largestFile) {
		return "", fmt.Errorf("it is not a plain file of at most %d MiB", largestFile>>20)
	}
	data, err := disk.ReadFile(file)
	return string(data), err
}
