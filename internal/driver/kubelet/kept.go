package kubelet

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

// Kept is the directory of kubelets, each named for its version. Once a new
// image has booted the old one is out of reach, so its kubelet is copied beforehand.
type Kept struct {
	Disk machine.Disk
	Dir  string
}

// Path is where the kubelet of a version is kept. Its file name stays "kubelet", for ps and pgrep.
func (k Kept) Path(version domain.Version) string {
	return filepath.Join(k.Dir, version.String(), "kubelet")
}

// Has reports whether the kubelet of a version is kept.
func (k Kept) Has(version domain.Version) machine.Answer {
	info, err := k.Disk.Stat(k.Path(version))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return machine.Unknown
	}
	return machine.Known(err == nil && info.Size() > 0)
}

// Versions lists the kept kubelets.
func (k Kept) Versions() []domain.Version {
	entries, _ := k.Disk.ReadDir(k.Dir)
	var versions []domain.Version
	for _, entry := range entries {
		if version, err := domain.ParseVersion(entry.Name()); err == nil && k.Has(version) != machine.No {
			versions = append(versions, version)
		}
	}
	return versions
}

// Add keeps a copy of binary as the kubelet of a version.
func (k Kept) Add(binary string, version domain.Version) error {
	switch k.Has(version) {
	case machine.Yes:
		return nil
	case machine.Unknown:
		return fmt.Errorf("%s cannot be read; check the disk", k.Path(version))
	case machine.No:
	}
	// What is there is the remains of a copy that a power cut ended.
	if err := k.Disk.Remove(filepath.Dir(k.Path(version))); err != nil {
		return err
	}
	return k.Disk.Copy(binary, k.Path(version))
}

// Only drops every kubelet but that of version.
func (k Kept) Only(version domain.Version) error {
	entries, _ := k.Disk.ReadDir(k.Dir)
	for _, entry := range entries {
		if entry.Name() != version.String() {
			if err := k.Disk.Remove(filepath.Join(k.Dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
