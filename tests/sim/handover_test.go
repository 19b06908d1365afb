package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/sim/disk"
)

// aboutToStop notes the end of a container that fails requests which another control plane could have served.
// asked says that the service has stopped it, and given it time.
func (h *host) aboutToStop(i int, asked bool) {
	if !h.pods[i].running() || !slices.ContainsFunc(h.world.hosts, func(other *host) bool { return other != h && other.serving() }) {
		return
	}
	if c := h.world.current(); i == etcdPod && c != nil && h.etcdStatus(c).Leader == h.pods[etcdPod].data.Member {
		h.world.noticed = append(h.world.noticed, h.name+" has stopped etcd's leader")
	}
	if h.serving() && (i == etcdPod || i == apiServerPod && !asked) {
		h.world.noticed = append(h.world.noticed, fmt.Sprintf("%s on %s has stopped while its API server took requests", part.StaticPods[i], h.name))
	}
}

func TestPlannedRestartsGoUnnoticed(t *testing.T) {
	for _, sc := range []scenario{upgrade, goodChange, renewal} {
		t.Run(sc.name, func(t *testing.T) {
			t.Parallel()
			w := run(t, sc, size{3, 0}, 0, undisturbed)
			if mustHold(t, w, sc.name); len(w.noticed) > 0 {
				t.Fatalf("%q\n%s", w.noticed, w.story(true))
			}
		})
	}
}

func TestTheRollbackOfAnInterruptedChangeRestartsEtcdWithinItsTurn(t *testing.T) {
	t.Parallel()
	const option = "--initial-cluster-token=good"
	sc := scenario{name: "interrupted-etcd-change", reached: func(h *host) bool { return h.pods[etcdPod].has(option) }}
	released, restarted := false, false
	sc.start = func(w *world) {
		applyToControlPlanes("clusterConfiguration: {etcd: {local: {extraArgs: {initial-cluster-token: good}}}}", "kubeProxyConfiguration: {hostnameOverride: good}")(w)
		w.once(func(h *host) {
			kill.strike(h)
			w.once(func(*host) {
				w.once(func(*host) { released, restarted = true, h.up(etcdPod) && !h.pods[etcdPod].has(option) }, "before RollBack: PUT", "leases")
			}, "after RollBack: remove", "checkpoint")
		}, "after Reconfigure: PATCH", "daemonsets")
	}
	w := run(t, sc, size{3, 0}, 0, undisturbed)
	if mustHold(t, w, sc.name); !released || !restarted || len(w.noticed) > 0 {
		t.Fatalf("the turn has ended: %t, after etcd's restart: %t; %q\n%s", released, restarted, w.noticed, w.story(true))
	}
}

func TestARollbackNeedsTheAPIServerThatItHasStopped(t *testing.T) {
	t.Parallel()
	sc := badChange
	sc.start = applyToControlPlanes("clusterConfiguration: {apiServer: {extraArgs: {external-hostname: good}}}", "kubeProxyConfiguration: {hostnameOverride: bad}")
	var away, longest time.Duration
	w := play(t, sc, size{1, 0}, 0, func(w *world) {
		w.locked(func() { sc.start(w) })
		w.waitUntil(12*time.Minute, func() bool {
			if away += time.Second; w.hosts[0].serving() {
				away = 0
			}
			longest = max(longest, away)
			return false
		})
	})
	if mustHold(t, w, sc.name); longest == 0 || longest > time.Minute {
		t.Fatalf("the API was away for %s\n%s", longest, w.story(true))
	}
}

func TestAnUpgradeDoesNotMoveEtcdOffItsData(t *testing.T) {
	t.Parallel()
	w := play(t, upgrade, size{1, 0}, 0, func(w *world) {
		h := w.hosts[0]
		w.locked(func() {
			// The model's etcd keeps its data where it is, so the manifest names a log of its own.
			moved := strings.Replace(string(h.disk.Content(manifestPaths[etcdPod])), `"command":["etcd",`, `"volumeMounts":[{"name":"etcd-data","mountPath":"/data"}],"command":["etcd","--wal-dir=/data/member/wal",`, 1)
			h.disk.Put(manifestPaths[etcdPod], []byte(moved))
			upgrade.start(w)
		})
		if !w.waitUntil(10*time.Minute, func() bool {
			return strings.Contains(string(h.disk.Content(paths.Status)), "would start etcd without its data")
		}) {
			t.Errorf("the upgrade is not held\n%s", w.story(true))
		}
	})
	if mustHold(t, w, upgrade.name); w.hosts[0].pods[apiServerPod].manifest.version != oldImage.version {
		t.Error("the API server was upgraded")
	}
}

func TestAnUpgradeRollsBackAnEtcdThatKeepsTheAPIServerOut(t *testing.T) {
	t.Parallel()
	const edit = "--listen-client-urls=https://127.0.0.1:12379"
	for name, c := range map[string]struct {
		size
		cut bool
	}{"alone": {size{1, 0}, false}, "alone, with a power cut": {size{1, 0}, true}, "one of three": {size{3, 0}, false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := play(t, upgrade, c.size, 0, func(w *world) {
				h := w.hosts[0]
				w.locked(func() {
					edited := strings.Replace(string(h.disk.Content(manifestPaths[etcdPod])), `"command":["etcd",`, `"command":["etcd","`+edit+`",`, 1)
					h.disk.Put(manifestPaths[etcdPod], []byte(edited))
					h.etcdNeeds = edit
					if upgrade.start(w); c.cut {
						w.once(func(h *host) { h.cutPower(time.Second, always(disk.Kept)) }, "after UpgradeControlPlane: kubeadm: write "+manifestPaths[apiServerPod])
					}
				})
				tried := w.waitUntil(20*time.Minute, func() bool { return h.up(etcdPod) && !h.pods[etcdPod].has(edit) && h.pods[apiServerPod].crashed })
				if !tried || !w.waitUntil(10*time.Minute, h.serving) || h.pods[etcdPod].manifest.version != etcdOf(newImage.version) {
					t.Errorf("the API server is not back on the newer etcd\n%s", w.story(true))
				}
				w.locked(func() { h.etcdNeeds = "" })
			})
			mustHold(t, w, upgrade.name)
		})
	}
}
