package agent

import (
	"testing"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern/joinsecrets"
	"kairos-kubeadm/internal/concern/upgrade"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

func TestSettledNodeIsLeftAlone(t *testing.T) {
	check(t, []example{
		{"init", settled(founder), nil, ""},
		{"control plane", settled(controlPlane), nil, ""},
		{"worker", settled(worker), nil, ""},
		{"no CNI yet", settled(worker), func(w *world) { w.Member.NotReady = "no network plugin" }, ""},
		{"new hostname", settled(worker), func(w *world) { w.Hostname = "dhcp-17" }, ""},
	})
}

func TestUpkeep(t *testing.T) {
	check(t, []example{
		{"unreadable state", settled(worker), func(w *world) { w.StateError, w.Kubelet.Outdated = "damaged", true }, "Blocked:StateUnreadable"},
		{"interrupted reset", settled(worker), func(w *world) { w.State.Reset, w.Held = &state.Reset{}, true }, "Working:FinishReset"},
		{"nothing competes with a reset that was asked for", settled(worker), func(w *world) { w.ResetRequested, w.Runtime.Outdated = true, true }, ""},
		{"after a reset", fresh(founder), func(w *world) { w.Held, w.Entry = true, longSilence }, "Blocked:WasReset"},
		{"host steps hold nothing up", fresh(founder), func(w *world) { w.HostSteps, w.Entry = []string{"swap"}, longSilence }, "Working:PrepareHost Working:Init"},
		{"runtime stopped", fresh(founder), func(w *world) { w.Runtime.Wanted = machine.No }, "Working:StartRuntime"},
		{"runtime outdated", settled(worker), func(w *world) { w.Runtime.Outdated = true }, "Working:StartRuntime"},
		{"runtime silent", fresh(founder), func(w *world) { w.Runtime.Error = "no socket" }, "Waiting:RuntimeNotReady"},
		{"init need not wait for its add-ons' images", fresh(founder), func(w *world) {
			w.PendingArchives, w.LaterArchives, w.Entry = []string{"a.tar"}, []string{"a.tar"}, longSilence
		}, "Working:Init"},
		{"images come first", fresh(founder), func(w *world) { w.PendingArchives, w.Entry = []string{"a.tar"}, longSilence }, "Working:ImportImages"},
		{"a broken archive holds nothing up", fresh(founder), func(w *world) { w.BrokenArchives, w.Entry = []string{"a.tar"}, longSilence }, "Blocked:ArchiveBroken Working:Init"},
		{"kubelet stopped", settled(worker), func(w *world) { w.Kubelet.Wanted = machine.No }, "Working:StartKubelet"},
		{"kubelet unwell", settled(worker), func(w *world) { w.Kubelet.Error = "refused" }, "Waiting:KubeletNotReady"},
		{"control plane unwell", settled(founder), func(w *world) { w.Member.ControlPlaneError = "etcd" }, "Waiting:ControlPlaneNotReady"},
		{"a fallback is prepared without the cluster", settled(worker), func(w *world) { w.Member = member{APIError: "refused"} },
			"Working:WriteMarkers Working:KeepKubelet Waiting:ClusterUnreachable"},
		{"join secrets gone", settled(controlPlane), func(w *world) { w.Member.JoinSecrets = joinsecrets.Published{} }, "Working:PublishJoinSecrets"},
		{"old lock left behind", settled(controlPlane), func(w *world) { w.Member.HoldsOldLock = true }, "Working:ReleaseOldLock"},
	})
}

func TestHeadlineIsTheMostPressingDecision(t *testing.T) {
	decisions := []api.Decision{*api.Wait(engine.LockHeld, "w"), *api.Blocked(upgrade.Downgrade, "b"), *api.Act(upgrade.Uncordon, "a")}
	for count, want := range []api.Reason{api.Converged, engine.LockHeld, upgrade.Downgrade, upgrade.Uncordon} {
		if got := api.Headline(decisions[:count]).Reason; got != want {
			t.Errorf("of %+v: got %s, want %s", decisions[:count], got, want)
		}
	}
}
