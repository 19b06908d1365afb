package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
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
			h.slowToEnd = true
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

func TestAFailureBeforeTheKubeletsSwitchKeepsItsHandover(t *testing.T) {
	t.Parallel()
	sc := upgrade
	var failed *host
	var etcd int
	sc.start = func(w *world) {
		upgrade.start(w)
		w.once(func(h *host) {
			failed, etcd = h, h.pods[etcdPod].id
			h.failReads(paths.KubeletFlags, time.Second)
		}, "after UpgradeKubelet:", "checkpoint")
	}
	w := run(t, sc, size{3, 0}, 0, undisturbed)
	// In the model only the handover restarts the pods for a new kubelet.
	if mustHold(t, w, sc.name); failed == nil || failed.pods[etcdPod].id == etcd || len(w.noticed) > 0 {
		t.Fatalf("there was no handover; %q\n%s", w.noticed, w.story(true))
	}
}
