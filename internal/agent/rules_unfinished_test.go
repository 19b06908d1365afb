package agent

import (
	"testing"

	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/machine"
)

func TestUnfinishedEntryStaysWithItsCluster(t *testing.T) {
	check(t, []example{
		{"a voter is not pointed elsewhere", begun(controlPlane), func(w *world) {
			w.Disk.EtcdData, w.Disk.ControlPlane, w.Cluster.Endpoint.Host = machine.Yes, machine.Yes, "192.0.2.99"
		}, "Blocked:ChangeRefused Working:ResumeJoin"},
		{"a cluster has appeared since init began", begun(founder), finds(membership.Entry{Door: discovery.DoorOurs}), "Working:SetAsideUnfinished"},
	})
}

func TestInitResumesAsInit(t *testing.T) {
	w := begun(founder)
	w.State.Intent.Served, w.Disk.ControlPlane, w.Cluster.Role = true, machine.Yes, controlPlane
	if p := w.next(); !p.has(membership.ResumeInit) || p.Config.Role != founder {
		t.Errorf("got %+v as %s", p.Decisions, p.Config.Role)
	}
}
