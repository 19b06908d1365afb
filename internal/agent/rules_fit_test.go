package agent

import (
	"fmt"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/concern/upgrade"
	"kairos-kubeadm/internal/driver/discovery"
)

func TestCgroupV1StopsAnEntryFrom135(t *testing.T) {
	on := func(role domain.Role, minor int) *world {
		w := fresh(role)
		w.CgroupV1, w.Version = true, domain.Version{Major: 1, Minor: minor}
		if w.Entry = (membership.Entry{Door: discovery.DoorOurs}); role == founder {
			w.Entry = membership.Entry{Door: discovery.DoorSilent, SilentFor: membership.SilenceBeforeInit}
		}
		return w
	}
	allowed := domain.Document{"failCgroupV1": false}
	unverified := func(w *world) {
		w.Cluster.NodeDocument().Set([]any{"SystemVerification"}, "nodeRegistration", "ignorePreflightErrors")
	}
	check(t, []example{
		{"before 1.35", on(founder, 34), nil, "Working:Init"},
		{"cgroup v2", on(founder, 35), func(w *world) { w.CgroupV1 = false }, "Working:Init"},
		{"init", on(founder, 35), nil, "Blocked:CgroupV1"},
		{"kubeadm would still refuse", on(founder, 35), func(w *world) { w.Cluster.Kubeadm.Kubelet = allowed }, "Blocked:CgroupV1"},
		{"the kubelet would still refuse", on(founder, 35), unverified, "Blocked:CgroupV1"},
		{"both are told", on(founder, 35), func(w *world) { unverified(w); w.Cluster.Kubeadm.Kubelet = allowed }, "Working:Init"},
		{"a join goes by the cluster's setting", on(controlPlane, 35), func(w *world) { unverified(w); w.Entry.Kubelet = allowed }, "Working:JoinControlPlane"},
		{"which a control plane's file does not replace", on(controlPlane, 35), func(w *world) { unverified(w); w.Cluster.Kubeadm.Kubelet = allowed }, "Blocked:CgroupV1"},
		{"but a worker's does", on(worker, 35), func(w *world) { unverified(w); w.Cluster.Kubeadm.Kubelet = allowed }, "Working:JoinWorker"},
	})
}

func TestAnEarlyEtcdIsNotedAndNotBlocked(t *testing.T) {
	for patch, noted := range map[int]bool{21: true, 26: false} {
		w := booted(founder, v134)
		w.Disk.EtcdVersion = domain.Version{Major: 3, Minor: 5, Patch: patch}
		if p := w.next(); !p.has(upgrade.UpgradeControlPlane) || strings.Contains(fmt.Sprint(p.Notes), "v3.5.26 or later") != noted {
			t.Errorf("from 3.5.%d: got %+v with the notes %q", patch, p.Decisions, p.Notes)
		}
	}
}
