package node

import (
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/plan"
)

func TestLeaseIsRenewedOnlyThroughReadyServersOfThisCluster(t *testing.T) {
	ready := plan.APIServer{Version: domain.Version{Major: 1, Minor: 34}}
	v := view{
		planes: []kube.ControlPlane{
			{Name: "well", APIAddress: "well:6443"}, {Name: "down", APIAddress: "down:6443"}, {Name: "former", APIAddress: "former:6443"},
		},
		servers: []plan.APIServer{ready, {}, ready},
	}
	if got := v.readyServers(); !slices.Equal(got, []string{"well:6443", "former:6443"}) {
		t.Errorf("with external etcd: got %v", got)
	}
	v.etcd, v.members = &etcd.Cluster{}, []etcd.Member{{Name: "well", Host: "192.0.2.11"}, {Name: "down", Host: "192.0.2.12"}}
	if got := v.readyServers(); !slices.Equal(got, []string{"well:6443"}) {
		t.Errorf("with stacked etcd: got %v", got)
	}
}

func TestLearnerThatNeverRanOwnsNoData(t *testing.T) {
	s := &step{Node: New(linux.Machine, nil), Facts: plan.Facts{Disk: plan.Disk{EtcdData: machine.Yes}}}
	for name, want := range map[string]bool{"": false, "cp1": true} {
		if got := s.isOwn(etcd.Member{Name: name, Host: "127.0.0.1", Learner: true}); got != want {
			t.Errorf("a learner named %q: got %t", name, got)
		}
	}
}
