package agent

import (
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

func TestOnlyADeadMachineIsRetired(t *testing.T) {
	for machine, want := range map[membership.Machine]api.Reason{
		{Listed: true}:                          "",
		{Listed: true, Ready: true, Here: true}: "",
		{Listed: true, Ready: true}:             membership.StaleNode,
		{Listed: true, AnswersAt: "192.0.2.12"}: membership.DuplicateName,
		{Here: true, AnswersAt: "192.0.2.12"}:   membership.DuplicateName,
	} {
		var got api.Reason
		if refusal := membership.MayRetire(machine); refusal != nil {
			got = refusal.Reason
		}
		if got != want {
			t.Errorf("%+v: got %q, want %q", machine, got, want)
		}
	}
}

func TestNoMemberIsRemovedWithoutQuorum(t *testing.T) {
	up, down := concern.Peer{Healthy: true}, concern.Peer{Name: "down"}
	if concern.HasQuorum([]concern.Peer{up, up, down}) != nil || concern.HasQuorum([]concern.Peer{{Self: true}, up, down}) != nil {
		t.Error("two of three are a quorum")
	}
	if concern.HasQuorum([]concern.Peer{up, down}) == nil || concern.HasQuorum([]concern.Peer{up, down, down}) == nil {
		t.Error("half or less is no quorum")
	}
}

func TestLostMachines(t *testing.T) {
	peer := func(door discovery.Door, silence time.Duration) func(*world) {
		return func(w *world) {
			w.Entry = membership.Entry{Door: discovery.DoorSilent, OwnAddress: true, SilentFor: silence, Peers: []membership.PeerDoor{{Door: discovery.DoorSilent}, {Door: door}}}
		}
	}
	namesake := func(machine membership.Machine) func(*world) {
		return func(w *world) { w.Entry = membership.Entry{Door: discovery.DoorOurs, Namesake: machine} }
	}
	check(t, []example{
		{"silent peers", fresh(domain.RoleInit), peer(discovery.DoorSilent, time.Hour), "Working:Init"},
		{"peers get their time", fresh(domain.RoleInit), peer(discovery.DoorSilent, 0), "Waiting:LookingForCluster"},
		{"a peer that may be a member", fresh(domain.RoleInit), peer(discovery.DoorBusy, time.Hour), "Waiting:LookingForCluster"},
		{"a peer that cannot be asked", fresh(domain.RoleInit), peer(discovery.DoorUnknown, time.Hour), "Waiting:LookingForCluster"},
		{"a foreign peer", fresh(domain.RoleInit), peer(discovery.DoorForeign, time.Hour), "Blocked:ForeignCluster"},
		{"bootstrap: never", fresh(domain.RoleInit), func(w *world) { peer(discovery.DoorSilent, time.Hour)(w); w.Cluster.NeverFound = true }, "Waiting:EndpointUnreachable"},
		{"a past member founds nothing", fresh(domain.RoleInit), func(w *world) { peer(discovery.DoorSilent, time.Hour)(w); w.State.Member = &state.Member{} }, "Blocked:OrphanedData"},
		{"a live namesake", fresh(domain.RoleControlPlane), namesake(membership.Machine{Ready: true, AnswersAt: "192.0.2.12"}), "Blocked:DuplicateName"},
		{"a worker's former self", fresh(domain.RoleWorker), namesake(membership.Machine{Ready: true, Here: true}), "Waiting:StaleNode"},
		{"etcd does not start empty", settled(domain.RoleControlPlane), func(w *world) {
			w.Disk.EtcdPod, w.Disk.EtcdData, w.Kubelet.Wanted = machine.Yes, machine.No, machine.No
		}, "Blocked:EtcdDataLost"},
	})
}
