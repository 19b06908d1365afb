// Package addons applies a cluster's add-ons: named manifests from the cloud-config and from directories.
// The cluster keeps a record of them, so that each is applied once for each change.
package addons

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/machine"
)

// ImageDirectory is where an image keeps its add-ons. It need not exist.
const ImageDirectory = "/usr/share/kairos-kubeadm/addons"

const (
	largestFile = 16 << 20

	removed    = "removed"
	fromFile   = "file:"
	fromConfig = "inline:"
)

// Addon is one add-on as this node has it.
type Addon struct {
	Name string
	// Revision changes with the text, and says where that came from.
	Revision string
	// File is empty for one from the cloud-config.
	File string
	text string
	err  error
	// hides says that a removed one has a file.
	hides bool
}

// String names the add-on and where to mend it.
func (a Addon) String() string {
	if a.File == "" {
		return a.Name
	}
	return a.Name + " (" + a.File + ")"
}

// Collect returns a node's add-ons in the order of their names, and why any directory could not be read.
// Of two with one name, that of the cloud-config or of the later directory counts.
func Collect(disk machine.Disk, section domain.Addons, imageDirectory string) (addons []Addon, unreadable []string) {
	byName := map[string]Addon{}
	for i, dir := range append([]string{imageDirectory}, section.Directories...) {
		found, err := readDirectory(disk, dir)
		if err != nil && (i > 0 || !errors.Is(err, fs.ErrNotExist)) {
			unreadable = append(unreadable, fmt.Sprintf("the directory %s: %v", dir, err))
		}
		maps.Copy(byName, found)
	}
	for name, text := range section.Manifests {
		byName[name] = Addon{Name: name, Revision: fromConfig + fingerprint.Short(text), text: text}
	}
	for _, name := range section.Remove {
		byName[name] = Addon{Name: name, Revision: removed, hides: byName[name].File != "" || byName[name].hides}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		addons = append(addons, byName[name])
	}
	return addons, unreadable
}

func readDirectory(disk machine.Disk, dir string) (map[string]Addon, error) {
	found := map[string]Addon{}
	err := disk.Walk(dir, func(whole string, entry fs.DirEntry, err error) error {
		file, _ := filepath.Rel(dir, whole)
		if err == nil && file == "." && !entry.IsDir() {
			return syscall.ENOTDIR
		} else if err != nil || file == "." {
			return err
		}
		hidden, extension := strings.HasPrefix(entry.Name(), "."), path.Ext(file)
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			return nil
		}
		addon := Addon{Name: strings.TrimSuffix(file, extension), File: path.Join(dir, file)}
		addon.text, addon.err = readFile(disk, addon.File)
		if other, taken := found[addon.Name]; taken {
			addon.err = fmt.Errorf("%s has the same name", other.File)
		}
		addon.Revision = fromFile + fingerprint.Short(addon.text)
		found[addon.Name] = addon
		return nil
	})
	if failure, ok := errors.AsType[*fs.PathError](err); ok && !strings.Contains(failure.Path, dir+"/") {
		err = failure.Err
	}
	return found, err
}

func readFile(disk machine.Disk, file string) (string, error) {
	if info, err := disk.Stat(file); err == nil && (!info.Mode().IsRegular() || info.Size() > largestFile) {
		return "", fmt.Errorf("it is not a plain file of at most %d MiB", largestFile>>20)
	}
	data, err := disk.ReadFile(file)
	return string(data), err
}
