package agent

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/joinsecrets"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

var (
	v132 = domain.Version{Major: 1, Minor: 32, Patch: 9}
	v133 = domain.Version{Major: 1, Minor: 33, Patch: 4}
	v134 = domain.Version{Major: 1, Minor: 34, Patch: 3}
)

func fileFor(role domain.Role) *domain.ClusterContext {
	return &domain.ClusterContext{
		Role: role, Token: "a-secret", Endpoint: domain.Endpoint{Host: "192.0.2.10", Port: 6443},
		Kubeadm: domain.Documents{Cluster: domain.Document{}, Init: domain.Document{}, Join: domain.Document{}},
	}
}

// fresh is a prepared machine with nothing on disk.
func fresh(role domain.Role) *world {
	return &world{Desired: domain.Desired{Cluster: fileFor(role)},
		Version: v133, Hostname: "a", Runtime: concern.Unit{Wanted: machine.Yes},
		Disk: concern.Found{Kubeconfig: machine.No, ControlPlane: machine.No, EtcdData: machine.No, KubeletCertificate: machine.No},
	}
}

// begun is a machine whose init or join stopped before anything was written.
func begun(role domain.Role) *world {
	w := fresh(role)
	w.Entry = membership.Entry{Door: discovery.DoorSilent, SilentFor: membership.SilenceBeforeInit}
	w.State.Intent = &state.Intent{Cluster: *fileFor(role), File: fingerprint.Of(*w.Cluster)}
	return w
}

// settled is a member of a healthy 1.33 cluster, with nothing to do.
func settled(role domain.Role) *world {
	w := fresh(role)
	documents, err := render.Shared(*fileFor(domain.RoleInit), v133)
	if err != nil {
		panic(err)
	}
	var live settings.Shared
	encoded, _ := json.Marshal(settings.Shared{Cluster: documents.Cluster, Kubelet: documents.Kubelet})
	if err := json.Unmarshal(encoded, &live); err != nil {
		panic(err)
	}
	w.Disk.Kubeconfig, w.Disk.KubeletCertificate, w.Disk.NodeName, w.Kubelet.Wanted = machine.Yes, machine.Yes, "a", machine.Yes
	w.State.Member = &state.Member{Cluster: fileFor(role), Version: v133, Applied: settings.Node{Kubelet: live.Kubelet}}
	w.Member = member{KubeletKept: true, MarkersCurrent: true, Live: settings.Shared{Kubelet: live.Kubelet}}
	if role.IsControlPlane() {
		w.Disk.ControlPlane, w.Disk.EtcdData, w.Disk.APIAddress = machine.Yes, machine.Yes, "192.0.2.11:6443"
		w.Member.Live, w.State.Member.Applied.Cluster = live, live.Cluster
		w.controlPlanesAt(v133, v133)
		w.Member.JoinSecrets = joinsecrets.Published{Token: true, Uploaded: true, Opens: true}
		w.State.Member.JoinSecrets = state.JoinSecrets{Token: w.Cluster.Token.ID(), Key: w.Cluster.CertificateKeyID()}
		w.Member.Record = concern.Record{OldestAPIServer: v133, Addons: v133}
	}
	return w
}

func (w *world) controlPlanesAt(own, other domain.Version) {
	w.Disk.OldestManifest, w.Disk.NewestManifest, w.Member.Version = own, own, own
	w.Member.APIServers = []concern.APIServer{{Node: "a", Version: own}, {Node: "b", Version: other}}
}

func (w *world) breakConfig() { w.Desired = domain.Desired{Problems: []string{"a.yaml:5: a typo"}} }

// example is one row of a specification. want lists the decisions as "Kind:Reason".
type example struct {
	name   string
	world  *world
	change func(*world)
	want   string
}

func check(t *testing.T, examples []example) {
	t.Helper()
	for _, tt := range examples {
		t.Run(tt.name, func(t *testing.T) {
			if tt.change != nil {
				tt.change(tt.world)
			}
			var got []string
			next := tt.world.next()
			decisions := next.Decisions
			for _, c := range next.Conditions {
				if c.Health == api.Failing && len(decisions) == 0 || c.Health != api.Good && c.Reason == "" || strings.Contains(c.Text(), "%!") {
					t.Errorf("beside %+v it has %+v", decisions, c)
				}
			}
			for _, decision := range decisions {
				got = append(got, string(decision.Kind)+":"+string(decision.Reason))
				if decision.Message == "" || strings.Contains(decision.Message, "%!") || strings.Contains(decision.Message, "a-secret") {
					t.Errorf("%s says %q", decision.Reason, decision.Message)
				}
			}
			if !slices.Equal(got, strings.Fields(tt.want)) {
				t.Errorf("got %+v, want %q", decisions, tt.want)
			}
		})
	}
}

const (
	founder      = domain.RoleInit
	controlPlane = domain.RoleControlPlane
	worker       = domain.RoleWorker
)
