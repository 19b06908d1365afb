package concern

import (
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
)

func TestLeaseIsRenewedOnlyThroughReadyServersOfThisCluster(t *testing.T) {
	ready := APIServer{Version: domain.Version{Major: 1, Minor: 34}}
	v := View{
		Planes: []kube.ControlPlane{
			{Name: "well", APIAddress: "well:6443"}, {Name: "down", APIAddress: "down:6443"}, {Name: "former", APIAddress: "former:6443"},
		},
		Servers: []APIServer{ready, {}, ready},
	}
	if got := v.readyServers(); !slices.Equal(got, []string{"well:6443", "former:6443"}) {
		t.Errorf("with external etcd: got %v", got)
	}
	v.Etcd, v.Members = &etcd.Cluster{}, []etcd.Member{{Name: "well", Host: "192.0.2.11"}, {Name: "down", Host: "192.0.2.12"}}
	if got := v.readyServers(); !slices.Equal(got, []string{"well:6443"}) {
		t.Errorf("with stacked etcd: got %v", got)
	}
}

func TestLearnerThatNeverRanOwnsNoData(t *testing.T) {
	s := &Node{Machine: linux.Machine, Facts: Facts{Found: Found{EtcdData: machine.Yes}}}
	for name, want := range map[string]bool{"": false, "cp1": true} {
		if got := s.IsOwn(etcd.Member{Name: name, Host: "127.0.0.1", Learner: true}); got != want {
			t.Errorf("a learner named %q: got %t", name, got)
		}
	}
}

func TestMemberIsOwnUnlessItsDataIsKnownToBeGone(t *testing.T) {
	for data, want := range map[machine.Answer]bool{machine.Yes: true, machine.Unknown: true, machine.No: false} {
		n := &Node{Machine: linux.Machine, Facts: Facts{Found: Found{EtcdData: data}}}
		if got := n.IsOwn(etcd.Member{Name: "cp1", Host: "127.0.0.1"}); got != want {
			t.Errorf("with data %v: got %t", data, got)
		}
	}
}
