package sim

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern/reset"
	"kairos-kubeadm/tests/sim/disk"
)

const (
	fewDrained promise = "no more workers are drained at once than maxUnavailable"
	oneReboots promise = "one control plane reboots at a time"
	staysOut   promise = "a retired machine keeps no secret, and stays out"

	retireAction = string(reset.RetireMachine)
	turnLabel    = "kairos-kubeadm.io/turn"
)

var turnTests = []crashTest{
	{rebootWorkers, size{2, 2}, []interruption{tornCut, longCut, kill, killThenCut, cutOff}},
	{rebootControlPlanes, size{3, 0}, []interruption{longCut, kill, cutOff}},
	{upgradeInTurns, size{1, 3}, alone},
	{deadHolder, size{1, 2}, alone},
	{changedTaints, size{1, 1}, alone},
	{retireWorker, size{1, 1}, alone},
	{finishRetire, size{2, 0}, alone},
}

var (
	// Both control planes grant, and the workers ask at the same moment.
	rebootWorkers = scenario{name: "reboot-workers", reached: turnReturned, start: func(w *world) {
		w.maxUnavailable = 1
		for _, h := range w.workers() {
			h.askForReboot()
		}
	}}

	rebootControlPlanes = scenario{name: "reboot-control-planes", least: 3, start: func(w *world) {
		w.hosts[0].askForReboot()
		w.hosts[1].askForReboot()
	}}

	upgradeInTurns = scenario{name: "upgrade-in-turns", reached: func(h *host) bool { return upgraded(h) && turnReturned(h) }, start: func(w *world) {
		w.maxUnavailable = 2
		for _, h := range w.hosts {
			h.file = h.file.with("upgrade: {maxUnavailable: 2}")
			h.reboot(newImage)
		}
	}}

	// The first worker does not come back from its reboot, and holds its turn until it is removed.
	deadHolder = scenario{name: "dead-holder", reached: turnReturned, start: func(w *world) {
		first, second := w.hosts[1], w.hosts[2]
		w.maxUnavailable = 1
		first.askForReboot()
		w.when(func() bool { return first.reboots > 0 }, func() {
			first.switchOff(always(disk.Kept))
			first.retired = true
			second.askForReboot()
			w.later(3*time.Minute, func() {
				w.hosts[0].insist(removeNodeCommand(first.name), func() bool { return w.current().node(first.name) == nil })
			})
		})
	}}

	changedTaints = scenario{
		name: "changed-taints",
		start: func(w *world) {
			first, worker := w.hosts[0], w.hosts[1]
			taint := func(h *host, key string) {
				w.current().changeNode(h.name, func(node *corev1.Node) {
					node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
				})
			}
			taint(first, controlPlaneLabel)
			taint(first, "theirs")
			taint(worker, "theirs")
			first.apply(first.file.with("initConfiguration: {nodeRegistration: {taints: []}}"))
			plain := worker.file
			worker.apply(plain.with("node: {taints: [{key: old, effect: NoSchedule}, {key: theirs, effect: NoSchedule}]}"))
			w.when(func() bool { return worker.taints() == "theirs old" }, func() {
				worker.apply(plain.with("joinConfiguration: {nodeRegistration: {taints: [{key: new, effect: NoSchedule}]}}"))
			})
		},
		reached: func(h *host) bool {
			return h.taints() == map[bool]string{true: "theirs", false: "theirs new"}[h.controlPlane]
		},
	}

	retireWorker = scenario{name: "retire-worker", start: func(w *world) { w.hosts[1].retireAndTempt() }}

	finishRetire = scenario{name: "finish-retire", least: 2, start: func(w *world) {
		w.hosts[1].retireAndTempt()
		w.once(longCut.strike, "after "+retireAction+": stop kubelet")
	}}
)

func (w *world) workers() []*host {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return h.controlPlane })
}

// checkDrains counts the workers that are cordoned, or on their way down or up for a reboot.
func (w *world) checkDrains(c *cluster) {
	var out []string
	for _, h := range w.hosts {
		if node := c.node(h.name); w.maxUnavailable > 0 && !h.controlPlane && node != nil && (node.Spec.Unschedulable || h.rebooting()) {
			out = append(out, h.name)
		}
	}
	if len(out) > w.maxUnavailable {
		w.violate(fewDrained, "%s are out together", strings.Join(out, " and "))
	}
}

// shutDown is `systemctl reboot`. The service stops at once, and the pods only after the Lease has expired.
func (h *host) shutDown() {
	for _, other := range h.world.hosts {
		if other != h && h.controlPlane && other.controlPlane && (other.rebooting() || other.reboots > 0 && h.world.faults == 0 && !other.controlPlaneHealthy()) {
			h.world.violate(oneReboots, "%s reboots before %s is back", h.name, other.name)
		}
	}
	h.reboots, h.shutDownAt = h.reboots+1, time.Now()
	service, boot := h.unit(serviceUnit), h.booted
	if service.wanted = false; service.process != nil {
		h.world.after(time.Second, service.process.stop)
	}
	h.world.later(80*time.Second, func() {
		if h.on && h.booted.Equal(boot) {
			h.switchOff(always(disk.Kept))
			h.world.later(20*time.Second, h.boot)
		}
	})
}

func (h *host) rebooting() bool { return h.reboots > 0 && !h.booted.After(h.shutDownAt) }

func (h *host) askForReboot() {
	h.insist(submitting(api.Request{Command: api.Reboot}), func() bool { return h.reboots > 0 })
}

func turnReturned(h *host) bool {
	return h.world.current().node(h.name).Labels[turnLabel] == "" && !h.stores(`"reboot"`)
}

func (h *host) taints() string {
	var keys []string
	for _, taint := range h.world.current().node(h.name).Spec.Taints {
		keys = append(keys, taint.Key)
	}
	return strings.Join(keys, " ")
}

// retireAndTempt retires a host, searches its disk, and then boots it with the same cloud-config.
func (h *host) retireAndTempt() {
	const oem, volume, users = paths.OEM + "/node.yaml", "/usr/local/kairos-kubeadm/volumes/a/data", "#cloud-config\nusers: [{name: kairos}]\n"
	w, file := h.world, h.file
	for path, content := range map[string]string{
		oem: users + "cluster:\n  cluster_token: " + file.token + "\n", volume: "the user's", paths.StateDir + "/former/cloud-config": file.token,
	} {
		h.disk.Put(path, []byte(content))
	}
	h.disk.SyncAll()
	saysRetired := func() bool { return h.on && h.status() != nil && h.status().Reason == reset.Retired }
	h.insist(submitting(api.Request{Command: api.Retire}), func() bool { return h.disk.Has(paths.Retired) })
	w.when(func() bool { return string(h.disk.Content(oem)) == users }, func() { h.file = cloudConfig{} })
	w.when(func() bool { return saysRetired() && h.file != file }, func() {
		if left := h.filesWith("/", file.token, "PRIVATE KEY", "client-key-data"); len(left) > 0 || h.newestBackup() != "" || !h.disk.Has(volume) {
			w.violate(staysOut, "%s has secrets in %v and the backup %q; it has its volume: %t", h.name, left, h.newestBackup(), h.disk.Has(volume))
		}
		h.file = file
		h.reboot(h.image)
		w.later(time.Minute, func() {
			w.when(saysRetired, func() {
				if c := w.current(); c.node(h.name) != nil || c.memberAt(h) != nil || h.disk.Has(paths.KubeletKubeconfig) {
					w.violate(staysOut, "%s is in the cluster", h.name)
				}
				h.retired = true
			})
		})
	})
}

// filesWith lists those below dir that have any of texts in them.
func (h *host) filesWith(dir string, texts ...string) (found []string) {
	for _, entry := range h.disk.Find(dir).Entries() {
		path := strings.TrimSuffix(dir, "/") + "/" + entry.Name()
		if entry.Type() == fs.ModeDir {
			found = append(found, h.filesWith(path, texts...)...)
		} else if slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(h.disk.Content(path), []byte(text)) }) {
			found = append(found, path)
		}
	}
	return found
}

func TestOnlyAForcedRebootGoesWithoutTheAPI(t *testing.T) {
	t.Parallel()
	w := play(t, scenario{}, size{1, 1}, 1, func(w *world) {
		worker := w.hosts[1]
		w.locked(func() { w.hosts[0].switchOff(always(disk.Kept)) })
		if err := worker.do(submitting(api.Request{Command: api.Reboot})); err == nil || !strings.Contains(err.Error(), "--force") {
			t.Errorf("without --force: %v", err)
		}
		rebooted := func() bool { return worker.reboots > 0 }
		if w.waitUntil(time.Minute, rebooted) {
			t.Error("it has rebooted all the same")
		}
		if err := worker.do(submitting(api.Request{Command: api.Reboot, Force: true})); err != nil || !w.waitUntil(time.Minute, rebooted) {
			t.Errorf("with --force it has not rebooted: %v", err)
		}
	})
	mustHold(t, w, "a reboot without the API")
}

func TestRetireKeepsTheLastCopyOfAClusterUnlessForced(t *testing.T) {
	t.Parallel()
	w := play(t, scenario{}, size{1, 0}, 1, func(w *world) {
		h := w.hosts[0]
		hasBackup := func() (has bool) {
			w.locked(func() { has = h.newestBackup() != "" })
			return has
		}
		w.locked(func() { w.current().replaced = true })
		if err := h.do(resetCommand(true)); err != nil {
			t.Errorf("reset: %v", err)
		}
		if err := h.do(submitting(api.Request{Command: api.Retire})); err == nil || !strings.Contains(err.Error(), "only copy") || !hasBackup() {
			t.Errorf("without --force: %v; the backup is there: %t", err, hasBackup())
		}
		if err := h.do(submitting(api.Request{Command: api.Retire, Force: true})); err != nil || hasBackup() {
			t.Errorf("with --force: %v; the backup is there: %t", err, hasBackup())
		}
	})
	mustHold(t, w, "retiring what is left of a cluster")
}
