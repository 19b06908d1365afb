package kubelet

import (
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

// Manager is one that pins CPUs or memory. It refuses a checkpoint that was made under other settings.
type Manager struct {
	// Checkpoint is its file's name.
	Checkpoint string
	// Policy is in lower case. Settings are the others that the checkpoint depends on, which is none under the policy none.
	Policy, Settings string
}

// Managers are those that a kubelet would run with a configuration and flags.
func Managers(config domain.Document, flags []Flag) []Manager {
	setting := func(key, flag string) string {
		value := fmt.Sprint(config.Get(key))
		for _, given := range flags {
			if given.Name == flag {
				value = given.Value
			}
		}
		return value
	}
	manager := func(kind string, more ...string) Manager {
		m := Manager{Checkpoint: kind + "_manager_state", Policy: strings.ToLower(setting(kind+"ManagerPolicy", kind+"-manager-policy"))}
		if m.Policy == "<nil>" || m.Policy == "" || m.Policy == "none" {
			return Manager{Checkpoint: m.Checkpoint, Policy: "none"}
		}
		m.Settings = fmt.Sprint(setting("kubeReserved", "kube-reserved"), setting("systemReserved", "system-reserved"), more)
		return m
	}
	return []Manager{
		manager("cpu", setting("reservedSystemCPUs", "reserved-cpus"), setting("cpuManagerPolicyOptions", "cpu-manager-policy-options")),
		manager("memory", setting("reservedMemory", "reserved-memory")),
	}
}

// PolicyIn is the one that a manager's checkpoint was made under, in lower case, or "".
func PolicyIn(checkpoint []byte) string {
	var stored struct{ PolicyName string }
	_ = json.Unmarshal(checkpoint, &stored) // A damaged one names none.
	return strings.ToLower(stored.PolicyName)
}
