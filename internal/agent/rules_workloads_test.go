package agent

import (
	"testing"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern/addons"
	"kairos-kubeadm/internal/concern/gitops"
	"kairos-kubeadm/internal/config/settings"
)

func withAddons(a addons.Progress) *world {
	w := settled(controlPlane)
	w.Addons = a
	return w
}

func TestAddons(t *testing.T) {
	one := []string{"cni"}
	check(t, []example{
		{"settled", withAddons(addons.Progress{Applied: one}), nil, ""},
		{"a stale node only notes it", withAddons(addons.Progress{Overruled: one}), nil, ""},
		{"a Node without a CNI gets one", withAddons(addons.Progress{Changed: one}), func(w *world) { w.Member.NotReady = "no CNI" }, "Working:ApplyAddons"},
		{"the last good config publishes nothing", withAddons(addons.Progress{Changed: one, Unrecorded: true}), (*world).breakConfig, "Blocked:ConfigInvalid"},
		{"another node was first", withAddons(addons.Progress{Applied: one, Unrecorded: true}), nil, "Working:RecordAddons"},
		{"a bad one stops no other", withAddons(addons.Progress{Changed: one, Failed: one, Paused: true}), nil, "Working:ApplyAddons Blocked:AddonFailed"},
		{"nor an upgrade", withAddons(addons.Progress{Failed: one}), func(w *world) { w.Version = v134 }, "Blocked:AddonFailed Working:UpgradeControlPlane"},
		{"a missing kind is tried again", withAddons(addons.Progress{Waiting: one, Unfinished: true}), nil, "Working:ApplyAddons Waiting:AddonPending"},
		{"after a pause", withAddons(addons.Progress{Waiting: one, Unfinished: true, Paused: true}), nil, "Waiting:AddonPending"},
		{"and in the end needs a person", withAddons(addons.Progress{Waiting: one, Unfinished: true, Paused: true, Overdue: true}), nil, "Blocked:AddonFailed"},
		{"charts come after manifests", withAddons(addons.Progress{Changed: one, Helm: one, HelmDue: true}), nil, "Working:ApplyAddons Working:ApplyCharts"},
		{"helm holds up no upgrade", withAddons(addons.Progress{Helm: one}), func(w *world) { w.Version = v134 }, "Waiting:AddonPending Working:UpgradeControlPlane"},
		{"unknown is not no", withAddons(addons.Progress{Error: "no answer"}), nil, "Waiting:AddonPending"},
	})
}

func withRun(standing settings.Standing, state api.RunState) *world {
	w := settled(controlPlane)
	w.GitOps = gitops.Progress{Wanted: true, Standing: standing, Run: api.GitOpsSummary{State: state}}
	return w
}

func TestGitOps(t *testing.T) {
	check(t, []example{
		{"the first run follows the add-ons", withRun(settings.News, ""), func(w *world) { w.Addons.Changed = []string{"cni"} }, "Working:ApplyAddons Working:StartGitOps"},
		{"a start is resumed", withRun(settings.Current, api.RunStarting), nil, "Working:StartGitOps"},
		{"but not with other settings", withRun(settings.Stale, api.RunStarting), nil, ""},
		{"a running Job holds up nothing", withRun(settings.Current, api.RunRunning), nil, ""},
		{"a stuck Job is replaced", withRun(settings.News, api.RunRunning), nil, "Working:StartGitOps"},
		{"a working one is not", withRun(settings.News, api.RunRunning), func(w *world) { w.GitOps.Applying = true }, "Waiting:GitOpsPending"},
		{"it runs once", withRun(settings.Current, api.RunSucceeded), nil, ""},
		{"also if it failed", withRun(settings.Current, api.RunFailed), nil, "Blocked:GitOpsFailed"},
		{"which stops no upgrade", withRun(settings.Current, api.RunFailed), func(w *world) { w.Version = v134 }, "Blocked:GitOpsFailed Working:UpgradeControlPlane"},
		{"removing the section clears it", withRun(settings.Stale, api.RunFailed), func(w *world) { w.GitOps.Wanted = false }, ""},
		{"another node was first", withRun(settings.Current, api.RunRunning), func(w *world) { w.GitOps.Unrecorded = true }, "Working:RecordGitOps"},
		{"the last good config starts nothing", withRun(settings.News, api.RunSucceeded), (*world).breakConfig, "Blocked:ConfigInvalid"},
		{"rights end whatever the file says", withRun(settings.Stale, api.RunSucceeded), func(w *world) {
			w.breakConfig()
			w.GitOps.Wanted, w.GitOps.Ended = false, true
		}, "Blocked:ConfigInvalid Working:FinishGitOps"},
		{"unknown is not no", withRun(settings.News, ""), func(w *world) { w.GitOps.Error = "no answer" }, "Waiting:GitOpsPending"},
	})
}
