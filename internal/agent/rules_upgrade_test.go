package agent

import (
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern/joinsecrets"
	"kairos-kubeadm/internal/state"
)

// booted is a settled 1.33 node that has come up with another image.
func booted(role domain.Role, image domain.Version) *world {
	w := settled(role)
	w.Version = image
	return w
}

func TestSkewIsBlockedWhileTheNodeServes(t *testing.T) {
	v135 := domain.Version{Major: 1, Minor: 35}
	check(t, []example{
		{"skipped minor", booted(founder, v135), nil, "Blocked:SkippedMinor"},
		{"downgrade", booted(worker, v132), nil, "Blocked:Downgrade"},
		{"shown without the cluster", booted(worker, v135), func(w *world) { w.Member.APIError = "refused" }, "Blocked:SkippedMinor Waiting:ClusterUnreachable"},
		{"other concerns go on", booted(founder, v135), func(w *world) { w.Member.JoinSecrets, w.Member.Cordoned = joinsecrets.Published{}, true },
			"Blocked:SkippedMinor Working:PublishJoinSecrets Working:Uncordon"},
		{"fallback after a manifest moved", settled(founder), func(w *world) { w.Disk.NewestManifest, w.State.Change = v134, &state.Change{Upgrade: v134} }, "Blocked:Downgrade"},
		{"fallback before any did", settled(founder), func(w *world) { w.State.Change = &state.Change{Upgrade: v134} }, "Working:AbandonUpgrade"},
	})
}

func TestUpgradeOrder(t *testing.T) {
	serversDone := func(w *world) { w.controlPlanesAt(v134, v134); w.Member.Record.OldestAPIServer = v134 }
	kubeletDone := func(w *world) { serversDone(w); w.State.Member.Version = v134 }
	check(t, []example{
		{"control plane goes first", booted(founder, v134), nil, "Working:UpgradeControlPlane"},
		{"but not while unwell", booted(founder, v134), func(w *world) { w.Member.ControlPlaneError = "etcd" }, "Waiting:ControlPlaneNotReady"},
		{"unless it has begun", booted(founder, v134), func(w *world) { w.Member.ControlPlaneError, w.State.Change = "etcd", &state.Change{Upgrade: v134} },
			"Waiting:ControlPlaneNotReady Working:UpgradeControlPlane"},
		{"torn files are mended first", booted(founder, v134), func(w *world) { w.Disk.Torn, w.State.Change = []string{"a"}, &state.Change{Upgrade: v134} }, "Working:RepairFiles"},
		{"a peer two minors behind", booted(founder, v134), func(w *world) { w.controlPlanesAt(v133, v132); w.Member.Record.OldestAPIServer = v132 }, "Waiting:ControlPlanesNotUpgraded"},
		{"its kubelet waits for the others", booted(founder, v134), func(w *world) { w.controlPlanesAt(v134, v133) }, "Waiting:ControlPlanesNotUpgraded"},
		{"a silent peer may be old", booted(founder, v134), func(w *world) { w.controlPlanesAt(v134, domain.Version{}) }, "Waiting:ControlPlanesNotUpgraded"},
		{"the last one tells the nodes", booted(founder, v134), func(w *world) { w.controlPlanesAt(v134, v134) }, "Working:PublishVersion Waiting:ControlPlanesNotUpgraded"},
		{"then its kubelet moves", booted(founder, v134), serversDone, "Working:UpgradeKubelet"},
		{"worker waits with no record", booted(worker, v134), nil, "Waiting:ControlPlanesNotUpgraded"},
		{"worker waits, and stays cordoned", booted(worker, v134), func(w *world) { w.Member.Record.OldestAPIServer, w.Member.Cordoned = v133, true }, "Waiting:ControlPlanesNotUpgraded"},
		{"worker's turn", booted(worker, v134), func(w *world) { w.Member.Record.OldestAPIServer = v134 }, "Working:UpgradeKubelet"},
		{"worker takes pods again", settled(worker), func(w *world) { w.Member.Cordoned = true }, "Working:Uncordon"},
		{"an interrupted switch is proved without the cluster", booted(founder, v134), func(w *world) {
			kubeletDone(w)
			w.State.Change, w.Kubelet.Error, w.Member.APIError = &state.Change{Upgrade: v134, KubeletOnly: true, From: v133}, "it exits", "refused"
		}, "Working:ProveKubelet"},
		{"also if it is healthy and starts no pod", booted(founder, v134), func(w *world) {
			kubeletDone(w)
			w.State.Change, w.Member.RunsNoPod, w.Member.APIError = &state.Change{Upgrade: v134, KubeletOnly: true, From: v133}, true, "refused"
		}, "Working:ProveKubelet"},
		{"add-ons wait for the nodes", booted(founder, v134), func(w *world) { kubeletDone(w); w.Member.NodesBehind = []string{"w"} }, "Waiting:AddonsWaitForNodes"},
		{"add-ons go last", booted(founder, v134), kubeletDone, "Working:UpgradeAddons"},
	})
}
