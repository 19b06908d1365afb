package sim

import (
	"bytes"
	"context"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/sim/disk"
)

// The scenarios of a cluster's life.

var (
	form = scenario{name: "form", blank: true, start: func(w *world) { w.eachSoon((*host).boot) }}

	formFloating = scenario{name: "form-floating", blank: true, start: form.start, endpoint: floating, sections: vipSection}

	resumeInit = scenario{name: "resume-init", blank: true, start: func(w *world) {
		form.start(w)
		w.once(tornCut.strike, "after Init: kubeadm: create the token")
	}}

	startOver = scenario{name: "start-over", blank: true, start: func(w *world) {
		form.start(w)
		w.once(tornCut.strike, "after Init: kubeadm: write", "apiserver.crt")
	}}

	resumeJoin = scenario{name: "resume-join", least: 2, start: func(w *world) {
		w.hosts[1].wipe(time.Second)
		w.once(tornCut.strike, "after JoinControlPlane: kubeadm: promote the learner")
	}}

	rejoinInit = scenario{name: "rejoin-init", least: 3, start: func(w *world) { w.hosts[0].wipe(5 * time.Second) }}

	// The endpoint is the init node's own address, so it must join through a peer.
	rejoinEndpoint = scenario{name: "rejoin-endpoint", least: 3, endpoint: "192.0.2.1", start: rejoinInit.start}

	// The others' upgrade waits for the dead member, whose machine is back with the new image.
	rejoinAhead = scenario{name: "rejoin-ahead", least: 3, reached: upgraded, start: func(w *world) {
		w.hosts[2].image = newImage
		w.hosts[2].wipe(time.Second)
		w.eachSoon(func(h *host) {
			if h.index != 2 {
				h.reboot(newImage)
			}
		})
	}}

	leave = scenario{name: "leave", least: 2, start: func(w *world) { w.hosts[1].resetAndRejoin(false) }}

	leaveWorker = scenario{name: "leave-worker", start: func(w *world) { w.hosts[len(w.hosts)-1].resetAndRejoin(false) }}

	finishReset = scenario{name: "finish-reset", least: 2, start: func(w *world) {
		leave.start(w)
		w.once(longCut.strike, "after "+resetAction+": stop kubelet")
	}}

	removeNode = scenario{name: "remove-node", least: 3, start: func(w *world) {
		gone := w.hosts[2]
		gone.switchOff(always(disk.Kept))
		gone.retired = true
		w.hosts[0].insist(removeNodeCommand(gone.name), func() bool { return w.current().memberAt(gone) == nil && w.current().node(gone.name) == nil })
	}}

	// A lone control plane's etcd loses its log, and so would start empty.
	lostData = scenario{name: "lost-data", reached: restored, start: func(w *world) {
		first := w.hosts[0]
		first.disk.Remove(etcdMember + "/wal")
		first.disk.SyncAll()
		w.current().replaced = true
		w.when(func() bool { return first.status() != nil && first.status().Reason == "EtcdDataLost" }, func() { first.restore("latest") })
	}}

	emptyManifests = scenario{name: "empty-manifests", start: func(w *world) {
		first := w.hosts[0]
		first.disk.Put(manifestPaths[etcdPod], nil)
		first.disk.Remove(manifestPaths[apiServerPod])
		first.disk.SyncAll()
		first.repairWhen("ManifestDamaged", func() bool { return first.on && first.serving() })
	}}

	restoreBlank    = scenario{name: "restore-blank", start: loseAndRestore(true), reached: restored}
	restoreSurvivor = scenario{name: "restore-survivor", least: 3, start: loseAndRestore(false), reached: restored}

	upgrade = scenario{name: "upgrade", start: func(w *world) { w.eachSoon(func(h *host) { h.reboot(newImage) }) }, reached: upgraded}

	repairUpgrade = scenario{name: "repair-upgrade", reached: upgraded, start: func(w *world) {
		upgrade.start(w)
		w.once(tornCut.strike, "after UpgradeControlPlane: kubeadm: write "+manifestPaths[apiServerPod])
	}}

	// The old image comes back before the upgrade has changed any component.
	abandonUpgrade = scenario{name: "abandon-upgrade", reached: func(h *host) bool { return h.world.scripted == nil && h.kubelet == oldImage.version }, start: func(w *world) {
		w.hosts[0].reboot(newImage)
		w.once(func(h *host) { h.reboot(oldImage) }, "before UpgradeControlPlane: kubeadm: write "+paths.PKI)
	}}

	// The new image's kubelet does not work, and the power fails just after the switch to it. Then the image is mended.
	brokenKubelet = scenario{name: "broken-kubelet", reached: upgraded, start: func(w *world) {
		first, mended := w.hosts[0], image{version: domain.Version{Major: 1, Minor: 34, Patch: 2}}
		first.reboot(image{version: newImage.version, brokenKubelet: true})
		w.once(func(h *host) {
			h.cutPower(time.Second, always(disk.Kept))
			w.when(func() bool { return h.kubelet == oldImage.version }, func() { h.reboot(mended) })
		}, "after UpgradeKubelet: restart kubelet")
	}}

	stoppedKubelet = scenario{name: "stopped-kubelet", start: func(w *world) { w.hosts[0].stopUnit(kubeletUnit) }}

	goodChange = scenario{
		name: "good-change", start: applyToControlPlanes(changedSettings("good")...),
		reached: func(h *host) bool { return h.runsWith("good") },
	}

	badChange = scenario{
		name: "bad-change", start: applyToControlPlanes(changedSettings("bad")...), blocked: []api.Reason{"ChangeRolledBack"},
		reached: func(h *host) bool { return h.runsWith("") },
	}

	interruptedChange = scenario{name: "interrupted-change", reached: goodChange.reached, start: func(w *world) {
		goodChange.start(w)
		w.once(kill.strike, "after Reconfigure: PATCH", "daemonsets")
	}}

	renewal = scenario{name: "renewal", reached: renewed, start: func(w *world) { w.skip(validity * 3 / 4) }}

	expiry = scenario{name: "expiry", reached: renewed, start: func(w *world) { w.shelve(2 * validity) }}

	// brokenFile needs the service at work: nothing else brings these nodes back.
	brokenFile = scenario{
		name: "broken-file", reached: renewed, blocked: []api.Reason{"ConfigInvalid", "ConfigMissing", "ChangeRefused"},
		start: func(w *world) {
			for _, h := range w.hosts {
				otherRole := cloudConfig{domain.RoleControlPlane, h.file.token, h.file.endpoint, ""}
				if h.controlPlane {
					otherRole.role = domain.RoleWorker
				}
				h.file = []cloudConfig{h.file.with("mistake: true"), {}, otherRole}[h.index%3]
			}
			expiry.start(w)
		},
	}

	// The old provider has built the cluster, and has left its upgrade lock behind.
	adoption = scenario{
		name: "adoption",
		start: func(w *world) {
			fakeapi.Put(w.current().api, configMaps+"upgrade-lock", `{"data":{"node":"cp1"}}`)
			w.current().api.Delete(kubeletBinding)
			for _, h := range w.hosts {
				h.disk.Remove(paths.StateDir)
			}
			w.shelve(time.Hour)
		},
		reached: func(h *host) bool {
			objects := h.world.current().api
			return h.stores(`"member"`) && objects.Raw(configMaps+"upgrade-lock") == nil && objects.Raw(kubeletBinding) != nil
		},
	}
)

// resetAndRejoin runs reset until it has gone through, and then apply.
func (h *host) resetAndRejoin(force bool) {
	h.mounts = []string{paths.Kubelet + "/pods/a/volumes/data"}
	begun := func() bool { return h.wiped || h.stores(`"reset"`) || !h.stores(`"member"`) }
	h.insist(resetCommand(force), begun)
	h.world.when(begun, func() {
		h.wiped = true
		h.world.when(func() bool { return !h.stores(`"reset"`) }, func() { h.apply(h.file.with("upgrade: {drainTimeout: 4m}")) })
	})
}

// repairWhen runs that command once the host is blocked for a reason.
func (h *host) repairWhen(reason api.Reason, done func() bool) {
	h.world.when(func() bool { return done() || h.on && h.status() != nil && h.status().Reason == reason }, func() { h.insist(repairCommand, done) })
}

const usbStick = "/mnt/usb/backup.tar.gz"

// loseAndRestore wipes the control planes, the first only if all, and has that one restored. It has
// `bootstrap: never`, or it would race the operator to found an empty cluster.
func loseAndRestore(all bool) func(*world) {
	return func(w *world) {
		first := w.hosts[0]
		backup := first.disk.Content(first.newestBackup())
		w.current().replaced = true
		first.apply(first.file.with(neverFound))
		for _, h := range w.hosts {
			if h.controlPlane && (all || h != first) {
				h.wipe(w.upTo(operatorTime))
			}
		}
		w.later(5*time.Second, func() {
			first.insist(func(ctx context.Context, p *process) error {
				w.locked(func() { first.disk.Put(usbStick, backup) })
				return restoreCommand(usbStick, "")(ctx, p)
			}, first.restores)
		})
	}
}

func (h *host) restore(backup string) { h.insist(restoreCommand(backup, ageIdentity), h.restores) }

func (h *host) restores() bool { return h.stores(`"restore"`) || h.world.current() != nil }

func restored(h *host) bool { return h.world.current().restored }

func upgraded(h *host) bool {
	behind := slices.ContainsFunc(h.pods[apiServerPod:], func(run container) bool { return run.id != 0 && run.manifest.version != h.image.version })
	record := h.world.current().api.Raw(configMaps + "kairos-kubeadm")
	return h.image.version.Minor == newImage.version.Minor && h.kubelet == h.image.version && !behind && bytes.Contains(record, []byte(`addons\":\"`+h.image.version.String()))
}

// changedSettings change a certificate, etcd, the API server, the kubelet and kube-proxy, in the order in which they are restarted.
func changedSettings(apiServer string) []string {
	return []string{
		"clusterConfiguration: {etcd: {local: {extraArgs: {initial-cluster-token: good}}}, apiServer: {certSANs: [api.example], extraArgs: {external-hostname: " + apiServer + "}}}",
		"kubeletConfiguration: {podLogsDir: /good}", "kubeProxyConfiguration: {hostnameOverride: good}",
	}
}

// runsWith reports whether the components have an option, or with "" none.
func (h *host) runsWith(option string) bool {
	changed := option != ""
	return bytes.Contains(h.disk.Content(paths.KubeletConfig), []byte("/good")) == changed && !h.pods[apiServerPod].has(badOption) &&
		(!h.controlPlane || h.pods[etcdPod].has("--initial-cluster-token=good") == changed && h.pods[apiServerPod].has("--external-hostname=good") == changed)
}

func renewed(h *host) bool {
	fresh := func(expires time.Time) bool { return time.Until(expires) > validity/2 }
	admin := kubeconfigIn(h.disk.Content(paths.AdminKubeconfig))
	return !h.controlPlane || fresh(h.pods[apiServerPod].expires) && fresh(h.pods[schedulerPod].expires) &&
		h.leaf("etcd/server") != nil && fresh(h.leaf("etcd/server").NotAfter) && admin != nil && fresh(admin.certificate.NotAfter)
}
