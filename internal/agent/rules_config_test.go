package agent

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/backup"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

func TestBadConfigNeverTakesAMemberDown(t *testing.T) {
	check(t, []example{
		{"new node does nothing", fresh(founder), func(w *world) { w.breakConfig(); w.Runtime.Wanted = machine.No }, "Blocked:ConfigInvalid"},
		{"new node without kubeadm", fresh(founder), func(w *world) { w.VersionError, w.Entry = "not found", longSilence }, "Blocked:KubeadmMissing"},
		{"member is untouched", settled(founder), (*world).breakConfig, "Blocked:ConfigInvalid"},
		{"member starts its kubelet", settled(founder), func(w *world) { w.breakConfig(); w.Kubelet.Wanted = machine.No }, "Blocked:ConfigInvalid Working:StartKubelet"},
		{"block removed", settled(worker), func(w *world) { w.Cluster, w.Runtime.Wanted = nil, machine.No }, "Blocked:ConfigMissing Working:StartRuntime"},
		{"no last good config", settled(founder), func(w *world) { w.breakConfig(); w.State.Member.Cluster = nil }, "Blocked:ConfigInvalid"},
		{"adopted as it is", settled(founder), func(w *world) { w.breakConfig(); w.State.Member = nil }, "Blocked:ConfigInvalid Working:Adopt"},
		{"member without kubeadm", settled(founder), func(w *world) { w.VersionError, w.Version = "not found", domain.Version{} }, "Blocked:KubeadmMissing"},
	})
}

func TestImpossibleChangesAreRefusedByName(t *testing.T) {
	for key, change := range map[string]func(*domain.ClusterContext){
		"role":                  func(c *domain.ClusterContext) { c.Role = worker },
		"nodeRegistration.name": func(c *domain.ClusterContext) { c.Kubeadm.Init.Set("b", "nodeRegistration", "name") },
		"advertiseAddress": func(c *domain.ClusterContext) {
			c.Kubeadm.Init.Set("192.0.2.99", "localAPIEndpoint", "advertiseAddress")
		},
		"bindPort": func(c *domain.ClusterContext) {
			c.Kubeadm.Init.Set(json.Number("7443"), "localAPIEndpoint", "bindPort")
		},
		"security.ca": func(c *domain.ClusterContext) {
			c.Security = domain.Security{CA: &domain.CA{}, CAHashes: []string{"sha256:another"}}
		},
		"serviceSubnet": func(c *domain.ClusterContext) { c.Kubeadm.Cluster.Set("10.100.0.0/16", "networking", "serviceSubnet") },
	} {
		w := settled(founder)
		w.Member.Live.Cluster.Set("10.96.0.0/12", "networking", "serviceSubnet")
		w.Disk.CAHashes = []string{"sha256:own"}
		change(w.Cluster)
		if got := w.next().Decisions; len(got) != 1 || got[0].Reason != concern.ChangeRefused || !strings.Contains(got[0].Message, key) {
			t.Errorf("%s: got %+v", key, got)
		}
	}
}

func addArgument(value string) func(*world) {
	return func(w *world) {
		w.Cluster.Kubeadm.Cluster.Set([]any{map[string]any{"name": "v", "value": value}}, "apiServer", "extraArgs")
	}
}

func TestReconfigure(t *testing.T) {
	rejected := func() *world {
		w := settled(founder)
		addArgument("bad")(w)
		w.State.Member.Rejected = &state.Rejection{File: fingerprint.Of(*w.Cluster), Outcome: w.outcome(), Error: "it exits"}
		return w
	}
	failed := func(trials int, ago time.Duration) *world {
		w := rejected()
		w.Now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		w.State.Member.Rejected.Schedule(trials, w.Now.Add(-ago))
		return w
	}
	check(t, []example{
		{"new argument", settled(founder), addArgument("2"), "Working:Reconfigure"},
		{"not while unwell", settled(founder), func(w *world) { addArgument("2")(w); w.Kubelet.Error = "refused" }, "Waiting:KubeletNotReady"},
		{"init becomes controlplane", settled(founder), func(w *world) { w.Cluster.Role = controlPlane }, "Working:RecordSettings"},
		{"interrupted, with no API server", settled(founder), func(w *world) { w.State.Change, w.Member.APIError = &state.Change{}, "refused" }, "Working:RollBack"},
		{"an undoing that waits starves no backup", settled(founder), func(w *world) {
			w.State.Change, w.Backups = &state.Change{}, backup.Backups{Scheduled: true, Due: true}
		}, "Working:RollBack Working:TakeBackup"},
		{"rejected file is not tried again", rejected(), nil, "Blocked:ChangeRolledBack"},
		{"nor after an unrelated edit", rejected(), func(w *world) { w.Cluster.ImportLocalImages = true }, "Blocked:ChangeRolledBack"},
		{"a fault that may pass: not at once", failed(1, time.Second), nil, "Blocked:ChangeRolledBack"},
		{"but after a pause", failed(1, 2*time.Minute), nil, "Working:Reconfigure"},
		{"then a longer one", failed(2, 2*time.Minute), nil, "Blocked:ChangeRolledBack"},
		{"also if the clock is set back", failed(2, -time.Hour), nil, "Working:Reconfigure"},
		{"and not for ever", failed(3, 1000*time.Hour), nil, "Blocked:ChangeRolledBack"},
		{"corrected file is tried", rejected(), addArgument("2"), "Working:Reconfigure"},
		{"reverted file clears the rejection", rejected(), func(w *world) { w.Cluster = fileFor(founder) }, "Working:RecordSettings"},
	})
}
