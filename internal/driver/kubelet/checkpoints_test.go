package kubelet

import (
	"errors"
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
)

func TestDamagedCheckpoints(t *testing.T) {
	disk := linux.Under(t.TempDir())
	if err := errors.Join(disk.Write("/k/cpu_manager_state", []byte("{}"), 0o600), disk.Write("/k/memory_manager_state", []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for said, want := range map[string][]string{
		"": {"/k/memory_manager_state"},
		"open /k/cpu_manager_state: too many open files":                                    {"/k/memory_manager_state"},
		`checkpoint is corrupted, please delete the checkpoint file "/k/cpu_manager_state"`: {"/k/cpu_manager_state", "/k/memory_manager_state"},
	} {
		if got := DamagedCheckpoints(disk, "/k", said); !slices.Equal(got, want) {
			t.Errorf("after %q: got %v", said, got)
		}
	}
}

func TestOnlyAManagerWhoseSettingsChangeLosesItsCheckpoint(t *testing.T) {
	static := domain.Document{"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}
	for name, tt := range map[string]struct {
		before, after domain.Document
		flags         []Flag
		want          []string
	}{
		"defaults spelled out":  {nil, domain.Document{"cpuManagerPolicy": "none", "memoryManagerPolicy": "None", "reservedSystemCPUs": "0"}, nil, nil},
		"a policy":              {nil, static, nil, []string{"cpu_manager_state"}},
		"other reserved CPUs":   {static, static, []Flag{{Name: "reserved-cpus", Value: "1"}}, []string{"cpu_manager_state"}},
		"a flag says the same":  {static, static, []Flag{{Name: "cpu-manager-policy", Value: "static"}}, nil},
		"a flag sets the other": {static, static, []Flag{{Name: "memory-manager-policy", Value: "Static"}}, []string{"memory_manager_state"}},
	} {
		var got []string
		for checkpoint, after := range Managers(tt.after, tt.flags) {
			if after != Managers(tt.before, nil)[checkpoint] {
				got = append(got, checkpoint)
			}
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
