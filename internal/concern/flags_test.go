package concern

import (
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/kubelet"
)

func TestFlagsGoWithTheKubeletThatDroppedThem(t *testing.T) {
	flags := []kubelet.Flag{{Name: "v", Value: "2"}, {Name: "pod-infra-container-image", Value: "pause"}, {Name: "cloud-config", Value: "/a"}}
	for minor, kept := range map[int]int{33: 3, 34: 2, 35: 1} {
		if got := KnownFlags(flags, domain.Version{Major: 1, Minor: minor}); !slices.Equal(got, flags[:kept]) {
			t.Errorf("1.%d gets %q", minor, got)
		}
	}
}
