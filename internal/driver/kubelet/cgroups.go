package kubelet

import (
	"slices"
	"strings"

	"kairos-kubeadm/internal/machine"
)

// LacksMemoryCgroup reports whether the kernel is known to run without that controller, as a Raspberry Pi's does by default.
func LacksMemoryCgroup(disk machine.Disk) bool {
	if controllers, err := disk.ReadFile("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		return !slices.Contains(strings.Fields(string(controllers)), "memory")
	}
	// With cgroup v1, the last column says whether one is enabled.
	for line := range strings.Lines(string(disk.Content("/proc/cgroups"))) {
		if columns := strings.Fields(line); len(columns) > 1 && columns[0] == "memory" {
			return columns[len(columns)-1] == "0"
		}
	}
	return false
}
