package kubelet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

// Checkpoints are the files in which the kubelet notes what it has given to which pod. It does not start on a damaged one,
// and makes a missing one anew.
var Checkpoints = []string{
	"cpu_manager_state", "memory_manager_state", "allocated_pods_state", "actuated_pods_state", "pod_status_manager_state", "dra_manager_state",
}

// DamagedCheckpoints are the paths of those in dir that are no JSON, or that the kubelet has died of, by what it last said.
func DamagedCheckpoints(disk machine.Disk, dir, said string) (damaged []string) {
	for _, name := range Checkpoints {
		path := filepath.Join(dir, name)
		if content, err := disk.ReadFile(path); err == nil && (!json.Valid(content) || strings.Contains(said, name) && strings.Contains(said, "checkpoint")) {
			damaged = append(damaged, path)
		}
	}
	return damaged
}

// Managers has, by the name of its checkpoint, the settings of each manager that pins CPUs or memory. It refuses a
// checkpoint that was made under others.
func Managers(config domain.Document, flags []Flag) map[string]string {
	setting := func(key, flag string) (value string) {
		if given := config.Get(key); given != nil {
			value = fmt.Sprint(given)
		}
		for _, given := range flags {
			if given.Name == flag {
				value = given.Value
			}
		}
		return value
	}
	settings := func(kind string, more ...string) string {
		policy := strings.ToLower(cmp.Or(setting(kind+"ManagerPolicy", kind+"-manager-policy"), "none"))
		if policy == "none" {
			return policy
		}
		return fmt.Sprintf("%q", append(more, policy, setting("kubeReserved", "kube-reserved"), setting("systemReserved", "system-reserved")))
	}
	return map[string]string{
		"cpu_manager_state":    settings("cpu", setting("reservedSystemCPUs", "reserved-cpus"), setting("cpuManagerPolicyOptions", "cpu-manager-policy-options")),
		"memory_manager_state": settings("memory", setting("reservedMemory", "reserved-memory")),
	}
}
