// Package stick reads the USB stick that brings update files. It is mounted read-only, and only while it is read.
package stick

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/internal/machine"
)

const (
	// Label is that of the stick's file system. No other is ever mounted.
	Label = "K8S_UPDATE"
	// Device is udev's link to it.
	Device = "/dev/disk/by-label/" + Label
	// MountPoint is outside our own directory, which `retire` empties.
	MountPoint = "/run/kairos-kubeadm-stick"
	// Extension is that of the files, in any case.
	Extension = ".update"
)

// Stamp is "" with no stick, and another text for each insertion, at which udev makes its link anew. It reads nothing of the stick.
func Stamp(disk machine.Disk) string {
	link, err := disk.Lstat(Device)
	if err != nil {
		return ""
	}
	target, err := disk.Resolve(Device)
	if err != nil {
		return ""
	}
	return fmt.Sprint(target, " ", link.ModTime().UnixNano())
}

// With gives use the paths of the update files at the top of the stick, by name. They can be read until it returns.
func With(ctx context.Context, m machine.Machine, use func(files []string) error) (err error) {
	// A process that was killed has left it mounted, perhaps with another stick.
	if err := errors.Join(unmount(m.Disk), m.Disk.MakeDirs(MountPoint, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unmount(m.Disk)) }()
	if _, err := m.Run(ctx, "mount", "-o", "ro,nosuid,nodev,noexec", Device, MountPoint); err != nil {
		return fmt.Errorf("it cannot be mounted (%w); use another stick, with FAT32, exFAT or ext4", err)
	}
	entries, err := m.Disk.ReadDir(MountPoint)
	if err != nil {
		return err
	}
	var files []string
	for _, entry := range entries {
		// macOS puts a hidden twin beside each file. A link could lead off the stick.
		if name := entry.Name(); entry.Type().IsRegular() && !strings.HasPrefix(name, ".") && strings.EqualFold(filepath.Ext(name), Extension) {
			files = append(files, filepath.Join(MountPoint, name))
		}
	}
	return use(files)
}

func unmount(disk machine.Disk) error {
	points, err := disk.Mounts()
	if err != nil || !slices.Contains(points, MountPoint) {
		return err
	}
	if err := disk.Unmount(MountPoint); err != nil {
		return fmt.Errorf("it cannot be unmounted from %s (%w); leave that directory in any shell", MountPoint, err)
	}
	return nil
}
