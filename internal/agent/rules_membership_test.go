package agent

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/machine"
)

func finds(entry membership.Entry) func(*world) { return func(w *world) { w.Entry = entry } }

var longSilence = membership.Entry{Door: discovery.DoorSilent, SilentFor: membership.SilenceBeforeInit}

func TestNoSecondCluster(t *testing.T) {
	check(t, []example{
		{"long silence", fresh(founder), finds(longSilence), "Working:Init"},
		{"short silence", fresh(founder), finds(membership.Entry{Door: discovery.DoorSilent, SilentFor: membership.SilenceBeforeInit - 1}), "Waiting:LookingForCluster"},
		{"the endpoint is this machine", fresh(founder), finds(membership.Entry{Door: discovery.DoorSilent, OwnAddress: true}), "Working:Init"},
		{"a failed probe is not silence", fresh(founder), finds(membership.Entry{SilentFor: time.Hour, OwnAddress: true}), "Waiting:NetworkNotReady"},
		{"something answers", fresh(founder), finds(membership.Entry{Door: discovery.DoorBusy}), "Waiting:LookingForCluster"},
		{"our cluster answers", fresh(founder), finds(membership.Entry{Door: discovery.DoorOurs}), "Working:JoinControlPlane"},
		{"another cluster answers", fresh(founder), finds(membership.Entry{Door: discovery.DoorForeign}), "Blocked:ForeignCluster"},
		{"another CA answers", fresh(founder), finds(membership.Entry{Door: discovery.DoorWrongCA}), "Blocked:CAMismatch"},
		{"a former peer lives", fresh(founder), finds(membership.Entry{Door: discovery.DoorSilent, SilentFor: time.Hour, Peers: []membership.PeerDoor{{Address: "b:6443", Door: discovery.DoorOurs}}}), "Waiting:EndpointUnreachable"},
		{"only init founds", fresh(controlPlane), finds(longSilence), "Waiting:EndpointUnreachable"},
		{"orphaned etcd data", fresh(founder), func(w *world) { w.Entry, w.Disk.EtcdData = longSilence, machine.Yes }, "Blocked:OrphanedData"},
		{"orphaned manifests", fresh(worker), func(w *world) { w.Entry.Door, w.Disk.ControlPlane = discovery.DoorOurs, machine.Yes }, "Blocked:OrphanedData"},
		{"unreadable disk", fresh(founder), func(w *world) { w.Entry, w.Disk.EtcdData = longSilence, machine.Unknown }, "Waiting:FactsUnknown"},
		{"a member that lost its state", settled(founder), func(w *world) { w.State.Member = nil }, "Working:Adopt"},
	})
}

func TestJoin(t *testing.T) {
	at := func(version domain.Version) func(*world) {
		return finds(membership.Entry{Door: discovery.DoorOurs, Version: version, OldestAPIServer: version})
	}
	check(t, []example{
		{"worker", fresh(worker), at(v133), "Working:JoinWorker"},
		{"control plane", fresh(controlPlane), at(v133), "Working:JoinControlPlane"},
		{"no network", fresh(worker), nil, "Waiting:NetworkNotReady"},
		{"wrong token", fresh(worker), finds(membership.Entry{Door: discovery.DoorForeign}), "Waiting:TokenRejected"},
		{"cluster is starting", fresh(worker), finds(membership.Entry{Door: discovery.DoorBusy}), "Waiting:ClusterNotReady"},
		{"API group missing", fresh(worker), finds(membership.Entry{Door: discovery.DoorOurs, Missing: "rbac"}), "Waiting:ClusterNotReady"},
		{"kubelet would be ahead", fresh(worker), at(v132), "Waiting:ControlPlanesNotUpgraded"},
		{"older worker", fresh(worker), at(v134), "Working:JoinWorker"},
		{"older control plane", fresh(controlPlane), at(v134), "Blocked:VersionMismatch"},
	})
}

func TestUnfinishedInitOrJoin(t *testing.T) {
	torn := []string{"/etc/kubernetes/pki/ca.key"}
	unborn := func(w *world) {
		w.Disk.KubeletCertificate, w.Disk.EtcdData, w.Disk.EtcdUnborn = machine.Yes, machine.Yes, true
	}
	check(t, []example{
		{"init resumes", begun(founder), func(w *world) { w.Entry, w.Disk.EtcdData = longSilence, machine.Yes }, "Working:ResumeInit"},
		{"join resumes", begun(worker), func(w *world) { w.Disk.Kubeconfig = machine.Yes }, "Working:ResumeJoin"},
		{"torn files, never served", begun(founder), func(w *world) { w.Disk.Torn = torn }, "Working:SetAsideUnfinished"},
		{"etcd without its first entry", begun(founder), unborn, "Working:SetAsideUnfinished"},
		{"an emptied log, served", begun(founder), func(w *world) { unborn(w); w.State.Intent.Served = true }, "Working:ResumeInit"},
		{"no first entry, may hold a vote", begun(controlPlane), unborn, "Working:ResumeJoin"},
		{"corrected config, never served", begun(worker), func(w *world) { w.Cluster.Token = "another" }, "Working:SetAsideUnfinished"},
		{"torn files, served", begun(founder), func(w *world) { w.Disk.Torn, w.State.Intent.Served = torn, true }, "Working:ResumeInit"},
		{"torn files, may hold a vote", begun(controlPlane), func(w *world) { w.Disk.Torn, w.Disk.EtcdData = torn, machine.Yes }, "Working:ResumeJoin"},
		{"bad config, may hold a vote", begun(controlPlane), func(w *world) { w.breakConfig(); w.Disk.EtcdData = machine.Yes }, "Blocked:ConfigInvalid Working:ResumeJoin"},
		{"bad config, never served", begun(controlPlane), (*world).breakConfig, "Blocked:ConfigInvalid"},
		{"service range changed after serving", begun(founder), func(w *world) {
			w.State.Intent.Served, w.Disk.ControlPlane = true, machine.Yes
			w.Cluster.Kubeadm.Cluster.Set("10.100.0.0/16", "networking", "serviceSubnet")
		}, "Blocked:ChangeRefused Working:ResumeInit"},
	})
}

func TestNothingOfValueIsEverPutAtRisk(t *testing.T) {
	roles := rapid.SampledFrom([]domain.Role{founder, controlPlane, worker})
	answers := rapid.SampledFrom([]machine.Answer{machine.No, machine.No, machine.No, machine.Yes, machine.Unknown})
	rapid.Check(t, func(t *rapid.T) {
		// Many worlds to a case, since few of them get as far as a risky action.
		for range 30 {
			flip := func(label string) bool { return rapid.Bool().Draw(t, label) }
			w := fresh(roles.Draw(t, "role"))
			if flip("begun") {
				w.State = begun(roles.Draw(t, "begun as")).State
				w.State.Intent.Served = flip("served")
			}
			disk := concern.Found{Kubeconfig: answers.Draw(t, "kubeconfig"), ControlPlane: answers.Draw(t, "manifests"),
				EtcdData: answers.Draw(t, "etcd"), KubeletCertificate: answers.Draw(t, "certificate")}
			if flip("torn") {
				disk.Torn = []string{"ca.key"}
			}
			w.Disk, w.Entry = disk, membership.Entry{Door: discovery.Door(rapid.IntRange(0, int(discovery.DoorOurs)).Draw(t, "door")), SilentFor: time.Hour}
			if flip("bad config") && flip("really") {
				w.breakConfig()
			}

			p, intent := w.next(), w.State.Intent
			empty := disk.Kubeconfig == machine.No && disk.ControlPlane == machine.No && disk.EtcdData == machine.No
			if p.has(membership.Init) && (!empty || intent != nil || w.Entry.Door != discovery.DoorSilent || w.Cluster == nil || w.Cluster.Role != founder) {
				t.Fatalf("Init with %+v", w)
			}
			if (p.has(membership.JoinWorker) || p.has(membership.JoinControlPlane)) && (!empty || w.Entry.Door != discovery.DoorOurs) {
				t.Fatalf("a join with %+v", w)
			}
			if p.has(membership.SetAsideUnfinished) && (intent == nil || intent.Served || disk.KubeletCertificate != machine.No ||
				disk.EtcdData == machine.Unknown || disk.EtcdData == machine.Yes && intent.Cluster.Role == controlPlane) {
				t.Fatalf("SetAsideUnfinished with %+v", w)
			}
		}
	})
}
