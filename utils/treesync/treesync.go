// Package treesync flushes files to disk right behind a program that writes
// them without doing so itself.
package treesync

import "kairos-kubeadm/internal/machine/linux"

// Follow syncs each of dirs, and the regular files directly in them, whenever
// they change. The returned function makes a last pass and stops.
func Follow(dirs ...string) (stop func()) { return linux.Disk.Follow(dirs...) }
