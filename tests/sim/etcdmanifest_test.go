package sim

import (
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/sim/disk"
)

// An upgrade writes etcd's manifest anew, and so loses an edit by hand.

const handEdit = "--listen-client-urls=https://127.0.0.1:12379"

func (h *host) editEtcdManifest(before, flag string) {
	edited := strings.Replace(string(h.disk.Content(manifestPaths[etcdPod])), `"command":["etcd",`, before+`"command":["etcd","`+flag+`",`, 1)
	h.disk.Put(manifestPaths[etcdPod], []byte(edited))
}

func (h *host) statusHas(text string) func() bool {
	return func() bool { return strings.Contains(string(h.disk.Content(paths.Status)), text) }
}

func TestAnUpgradeDoesNotMoveEtcdOffItsData(t *testing.T) {
	t.Parallel()
	// The model's etcd keeps its data where it is, so the manifest names a log of its own.
	move := func(h *host) {
		h.editEtcdManifest(`"volumeMounts":[{"name":"etcd-data","mountPath":"/data"}],`, "--wal-dir=/data/member/wal")
	}
	for name, arrange := range map[string]func(*world){
		"seen by the check":   func(w *world) { move(w.hosts[0]) },
		"missed by the check": func(w *world) { w.once(move, "UpgradeControlPlane:", paths.Snapshots) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := play(t, upgrade, size{1, 0}, 0, func(w *world) {
				w.locked(func() { arrange(w); upgrade.start(w) })
				if !w.waitUntil(10*time.Minute, w.hosts[0].statusHas("would start etcd without its data")) {
					t.Errorf("the upgrade is not held\n%s", w.story(true))
				}
			})
			if mustHold(t, w, upgrade.name); w.hosts[0].pods[apiServerPod].manifest.version != oldImage.version {
				t.Error("the API server was upgraded")
			}
		})
	}
}

func TestAnUpgradeRollsBackAnEtcdThatKeepsTheAPIServerOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		size
		cut bool
	}{"alone": {size{1, 0}, false}, "alone, with a power cut": {size{1, 0}, true}, "one of three": {size{3, 0}, false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := play(t, upgrade, c.size, 0, func(w *world) {
				h := w.hosts[0]
				w.locked(func() {
					h.editEtcdManifest("", handEdit)
					h.etcdNeeds = handEdit
					if upgrade.start(w); c.cut {
						w.once(func(h *host) { h.cutPower(time.Second, always(disk.Kept)) }, "after UpgradeControlPlane: kubeadm: write "+manifestPaths[apiServerPod])
					}
				})
				tried := w.waitUntil(20*time.Minute, func() bool { return h.up(etcdPod) && !h.pods[etcdPod].has(handEdit) && h.pods[apiServerPod].crashed })
				if !tried || !w.waitUntil(10*time.Minute, h.serving) || h.pods[etcdPod].manifest.version != etcdOf(newImage.version) {
					t.Errorf("the API server is not back on the newer etcd\n%s", w.story(true))
				}
				if !w.waitUntil(10*time.Minute, h.statusHas("If you have edited etcd's manifest")) || w.waitUntil(30*time.Minute, func() bool { return !h.serving() }) {
					t.Errorf("the upgrade is not held\n%s", w.story(true))
				}
			})
			mustHold(t, w, upgrade.name)
		})
	}
}

func TestAHeldUpgradeIsTriedAgain(t *testing.T) {
	t.Parallel()
	w := play(t, upgrade, size{1, 0}, 0, func(w *world) {
		h := w.hosts[0]
		w.locked(func() {
			h.editEtcdManifest("", handEdit)
			h.etcdNeeds = handEdit
			upgrade.start(w)
		})
		if !w.waitUntil(20*time.Minute, h.statusHas("If you have edited etcd's manifest")) {
			t.Errorf("the upgrade is not held\n%s", w.story(true))
		}
		w.locked(func() { h.etcdNeeds = "" })
		w.settle(upgrade, 6*time.Hour)
	})
	mustHold(t, w, upgrade.name)
}

func TestAnEtcdThatDoesNotStartIsRolledBackAfterAPowerCut(t *testing.T) {
	t.Parallel()
	w := play(t, upgrade, size{1, 0}, 0, func(w *world) {
		h, cut := w.hosts[0], false
		w.locked(func() {
			h.editEtcdManifest("", handEdit)
			h.etcdRunsOnlyWith = handEdit
			upgrade.start(w)
			w.once(func(h *host) { cut = true; h.cutPower(time.Second, always(disk.Kept)) }, "after UpgradeControlPlane: kubeadm: write "+manifestPaths[etcdPod])
		})
		if !w.waitUntil(10*time.Minute, func() bool { return cut }) || !w.waitUntil(10*time.Minute, h.serving) {
			t.Errorf("the API server is not back\n%s", w.story(true))
		}
	})
	mustHold(t, w, upgrade.name)
}
