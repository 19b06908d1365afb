package settings

import (
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
)

func TestANodeAdoptedLaterCatchesUp(t *testing.T) {
	history := History{}.With(domain.ClusterContext{}, Change{"a", []part.Name{part.APIServer, part.KubeProxy}}, Change{"b", []part.Name{part.Kubelet}})
	for role, want := range map[domain.Role][]part.Name{domain.RoleControlPlane: {part.APIServer, part.Kubelet}, domain.RoleWorker: {part.Kubelet}} {
		file := domain.ClusterContext{Role: role}
		review, err := Compare(Input{Version: domain.Version{Major: 1, Minor: 34}, File: file, Accepted: file, Adopted: true, History: history})
		if err != nil || review.Publish != nil || len(review.Changes) != 1 || !slices.Equal(review.Changes[0].Reaches, want) {
			t.Errorf("%s: got %+v, %v", role, review, err)
		}
	}
}
