package agent

import (
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/rejoin"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/machine"
)

// served is the control plane a, in an etcd of a, b and c in which those named have a leader. The first of them leads.
func served(by string) *world {
	w := settled(controlPlane)
	w.Etcd.Runs = true
	for _, name := range []string{"a", "b", "c"} {
		led := strings.Contains(by, name)
		w.Etcd.Members = append(w.Etcd.Members, etcd.Report{Name: name, Own: name == "a", Answers: led, Led: led, Leads: strings.HasPrefix(by, name)})
	}
	if !strings.Contains(by, "a") {
		w.Member.ControlPlaneError = "etcd is not running"
	}
	return w
}

func TestAMemberIsReplacedOnlyOnEvidenceAndBesideAQuorum(t *testing.T) {
	broken := func(w *world) { w.Etcd.Broken = "its log is gone" }
	replaced := func(ago time.Duration, forgiven int) func(*world) {
		return func(w *world) {
			broken(w)
			for range 3 {
				w.Repairs.Begin(api.Repaired{Reason: rejoin.RejoinEtcd, At: w.Now.Add(-ago)})
				w.Repairs.End(rejoin.RejoinEtcd)
			}
			w.Repairs.Forgiven = forgiven
		}
	}
	const waits, acts = "Waiting:ControlPlaneNotReady", "Working:RejoinEtcd"
	check(t, []example{
		{"damage", served("bc"), broken, acts},
		{"silence is none", served("bc"), nil, waits},
		{"nor is one death", served("bc"), func(w *world) { w.Etcd.Damage = "panic" }, waits},
		{"one other is no quorum", served("b"), broken, waits},
		{"nor with a learner", served("bc"), func(w *world) { broken(w); w.Etcd.Members[2].Learner = true }, waits},
		{"a log on a disk of its own", served("bc"), func(w *world) { broken(w); w.Disk.EtcdLogApart = true }, waits},
		{"a disk that is not mounted", withFacts(served("bc"), "rejoin", map[string]any{"Unmounted": true}), broken, waits},
		{"a majority is against it", served("abc"), func(w *world) { w.Etcd.Differs, w.Etcd.Odd = true, true }, acts},
		{"it is of the majority", served("abc"), func(w *world) { w.Etcd.Differs = true }, ""},
		{"a fourth time in a day", served("bc"), replaced(time.Hour, 0), "Blocked:RepairNotHolding"},
		{"on the next day", served("bc"), replaced(25*time.Hour, 0), acts},
		{"after an operator's word", served("bc"), replaced(time.Hour, 3), acts},
	})
}

func TestEtcdUpkeep(t *testing.T) {
	const quota = 800
	facts := func(w *world, wanted int64, full string) *world {
		return withFacts(w, "etcd upkeep", map[string]any{"Quota": int64(quota), "Wanted": wanted, "Full": full})
	}
	sized := func(size, inUse int64) func(*world) {
		return func(w *world) { w.Etcd.Members[0].Size, w.Etcd.Members[0].InUse = size, inUse }
	}
	full := func(w *world) { w.Etcd.Alarms = []etcd.Alarm{{Type: etcd.NoSpace}} }
	check(t, []example{
		{"small", facts(served("abc"), 0, ""), sized(400, 10), ""},
		{"past half, and much of it free", facts(served("abc"), 0, ""), sized(401, 300), "Working:DefragmentEtcd"},
		{"with little to gain", facts(served("abc"), 0, ""), sized(700, 600), ""},
		{"not while a member is down", facts(served("ab"), 0, ""), sized(700, 10), ""},
		{"the leader frees a full one", facts(served("abc"), 0, ""), full, "Working:FreeEtcd"},
		{"no other does", facts(served("bac"), 0, ""), full, ""},
		{"live data fills it", facts(served("abc"), 0, "Raise it."), full, "Blocked:EtcdFull"},
		{"then the file has more", facts(served("abc"), 2*quota, "Raise it."), full, "Working:RaiseQuota"},
	})
}

func TestANewAddress(t *testing.T) {
	moved := func(steady, signs bool) *world {
		w := withFacts(settled(controlPlane), "move", map[string]any{"Steady": steady, "Signs": signs})
		w.Address, w.Disk.EtcdPod = concern.Address{Was: "192.0.2.11", Now: "192.0.2.12"}, machine.Yes
		return w
	}
	check(t, []example{
		{"may not last", moved(false, true), nil, "Waiting:AddressSettling"},
		{"is followed", moved(true, true), nil, "Working:MoveAddress"},
		{"not without the CA's key", moved(true, false), nil, "Blocked:AddressChanged"},
		{"nor while etcd's manifest is unreadable", moved(true, true), func(w *world) { w.Disk.EtcdPod = machine.Unknown }, ""},
	})
}

func TestANewEndpoint(t *testing.T) {
	edit := func(w *world) { w.Cluster.Endpoint = domain.Endpoint{Host: "api.example.com", Port: 6443} }
	check(t, []example{
		{"a control plane moves the cluster", settled(controlPlane), edit, "Working:MoveEndpoint Working:RecordSettings"},
		{"a worker only itself", settled(worker), edit, "Working:FollowEndpoint Working:RecordSettings"},
	})
}
