package archive

import (
	"fmt"

	"kairos-kubeadm/internal/machine"
)

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	// leastFree is what etcd needs in order to go on writing its log.
	leastFree = 256 * mebibyte
)

// space is a file system's, in bytes.
type space struct{ free, total int64 }

// spaceAt looks at the file system that path is on, or would be.
func spaceAt(disk machine.Disk, path string) (space, error) {
	found, err := disk.Space(disk.Nearest(path))
	if err != nil {
		return space{}, fmt.Errorf("measure the free space at %s: %w", path, err)
	}
	return space{found.Free, found.Total}, nil
}

// spares reports whether need can be taken without harm to the node.
func (s space) spares(need int64) bool {
	left := s.free - need
	if left >= max(s.total/5, leastFree) {
		return true
	}
	// By default the kubelet evicts pods below these shares. A backup must not be what takes the disk near one.
	for _, percent := range []int64{15, 10} {
		if line := s.total / 100 * percent; s.free >= line && left < line+need {
			return false
		}
	}
	// A large disk that is mostly full still has room for a small backup.
	return left >= 2*gibibyte && need <= s.free/20
}

// CheckSpare is nil if need bytes can be written at path with a good reserve left.
func CheckSpare(disk machine.Disk, path string, need int64) error {
	s, err := spaceAt(disk, path)
	if err == nil && !s.spares(need) {
		return fmt.Errorf("%s has %s of %s free, and %s more would leave too little; free some space, lower backup.keep or change backup.directory",
			path, Size(s.free), Size(s.total), Size(need))
	}
	return err
}

// CheckFits is nil if need bytes can be written at path at all. It is for a restore, which matters more than a reserve.
func CheckFits(disk machine.Disk, path string, need int64) error {
	s, err := spaceAt(disk, path)
	if err == nil && s.free-leastFree < need {
		return fmt.Errorf("%s has %s free and the restore needs %s; free some space", path, Size(s.free), Size(need+leastFree))
	}
	return err
}

// Size is a number of bytes for a person.
func Size(bytes int64) string {
	switch {
	case bytes >= gibibyte:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/gibibyte)
	case bytes >= mebibyte:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/mebibyte)
	case bytes >= kibibyte:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/kibibyte)
	}
	return fmt.Sprintf("%d B", bytes)
}
