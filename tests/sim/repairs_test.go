package sim

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/sim/disk"
)

// The scenarios of what a cluster repairs by itself.
const (
	autoRestore = "backup: {autoRestore: true}"
	retireAfter = 10 * time.Minute
	// anotherFloating is an address for the endpoint to move to.
	anotherFloating = "192.0.2.101"
)

var (
	fullEtcd = scenario{name: "full-etcd", start: func(w *world) { w.later(45*time.Second, func() { w.current().fill() }) }, reached: takesWrites}

	// The API server has dropped the old versions, and the files are as large as before.
	swollenEtcd = scenario{name: "swollen-etcd", reached: func(h *host) bool { return !h.world.current().bloated[h.index] }, start: func(w *world) {
		c := w.current()
		c.fill()
		c.full, c.compacted = false, true
	}}

	heavyEtcd = scenario{name: "heavy-etcd", reached: takesWrites, start: func(w *world) {
		w.current().fill()
		w.current().heavy = true
		first := w.hosts[0]
		w.when(func() bool {
			return first.on && first.status() != nil && strings.Contains(first.status().Message, "present data fills")
		}, func() {
			applyToControlPlanes("clusterConfiguration: {etcd: {local: {extraArgs: {quota-backend-bytes: '4294967296'}}}}")(w)
		})
	}}

	damagedMember = scenario{name: "damaged-member", least: 3, noWipes: true, reached: repaired("RejoinEtcd"), start: func(w *world) { w.hosts[0].damage(etcdMember + etcdDatabase) }}

	alarmedMember = scenario{name: "alarmed-member", least: 3, noWipes: true, reached: takesWrites, start: func(w *world) {
		c := w.current()
		c.memberAt(w.hosts[0]).odd, c.corrupt = true, true
	}}

	lostLog = scenario{name: "lost-log", alone: true, noWipes: true, sections: autoRestore, reached: lostSomething("the last moment"), start: func(w *world) {
		w.current().replaced = true
		w.hosts[0].damage(etcdMember + etcdLog)
	}}

	lostDatabase = scenario{name: "lost-database", alone: true, noWipes: true, sections: autoRestore, reached: lostSomething("every write since"), start: func(w *world) {
		w.current().replaced = true
		w.hosts[0].damage(etcdMember + etcdDatabase)
	}}

	// All but the first die, and come back with their old disks once it serves again.
	recovery = scenario{name: "recovery", least: 3, noWipes: true, reached: lostSomething("only the other"), start: func(w *world) {
		recoverThen(w, func(comeBack func()) { comeBack() })
	}}

	retirement = scenario{name: "retirement", least: 3, sections: "retireAfter: " + retireAfter.String(), start: func(w *world) {
		dead := w.hosts[2]
		dead.switchOff(always(disk.Kept))
		w.when(func() bool { return w.current().memberAt(dead) == nil && w.current().node(dead.name) == nil }, dead.boot)
	}, reached: func(h *host) bool {
		return !bytes.Contains(h.world.current().api.Raw(configMaps+"kairos-kubeadm"), []byte("retired"))
	}}

	damagedNode = scenario{name: "damaged-node", noWipes: true, reached: repaired("SetAsideState", "ClearRuntime", "UseSpares", "MendKubelet"), start: func(w *world) {
		w.hosts[0].damage(paths.State, containerdDatabase, checkpoint, paths.KubeletClientCert, manifestPaths[etcdPod], paths.AdminKubeconfig, inPKI("ca.key"), inPKI("apiserver.crt"))
	}}

	fullDisk = scenario{name: "full-disk", reached: func(h *host) bool { return h.newestBackup() != "" }, start: func(w *world) {
		first := w.hosts[0]
		older := first.newestBackup()
		first.takeBackup(func() {
			first.free = 1 << 20
			w.when(func() bool {
				return !first.disk.Has(older) && first.on && first.status() != nil && strings.Contains(first.status().Message, "/usr/local/videos")
			}, func() { first.free = 32 << 30 })
		})
	}}

	// The endpoint is the first one's own address, and the new network has no router.
	renumbered = scenario{name: "renumbered", endpoint: "192.0.2.1", noWipes: true, reached: moved, start: func(w *world) {
		for _, h := range w.hosts {
			h.ip, h.bare = fmt.Sprint("198.51.100.", h.index+11), true
		}
		w.shelve(time.Hour)
	}}

	shuffled = scenario{name: "shuffled", least: 3, noWipes: true, reached: moved, start: func(w *world) {
		for _, h := range w.hosts {
			h.ip = fmt.Sprint("192.0.2.", (h.index+1)%len(w.hosts)+1)
		}
		w.shelve(time.Hour)
	}}

	// The workers' files stay as they are.
	newEndpoint = scenario{name: "new-endpoint", endpoint: floating, sections: vipSection, noWipes: true, start: func(w *world) {
		w.eachSoon(func(h *host) {
			if file := h.file; h.controlPlane {
				file.endpoint, file.sections = anotherFloating, strings.Replace(file.sections, floating, anotherFloating, 1)
				h.apply(file)
			}
		})
	}, reached: func(h *host) bool {
		return !h.floats(floating) && h.status().Endpoint == anotherFloating+":6443" && h.world.current().published().server == anotherFloating+":6443"
	}}

	// Then a name server arrives, and the last machine gets another address as it runs.
	bareNetwork = scenario{name: "bare-network", blank: true, start: func(w *world) {
		for _, h := range w.hosts {
			h.bare = true
		}
		form.start(w)
		last := w.hosts[len(w.hosts)-1]
		w.when(func() bool { return last.isHealthyMember() && len(last.routes) > 0 }, func() {
			last.disk.Put(resolver, []byte("nameserver 192.0.2.53\n"))
			last.ip = "192.0.2.44"
		})
	}, reached: func(h *host) bool {
		given, own := h.disk.Content(paths.Run+"/resolv.conf"), h.disk.Content(resolver)
		return len(h.routes) > 0 && h.world.current().node(h.name).Status.Addresses[0].Address == h.ip && len(given) > 0 && (own == nil || bytes.Equal(own, given))
	}}

	agedCA = scenario{name: "aged-ca", reached: extended, start: func(w *world) { w.shelve(7 * validity) }}

	expiredCA = scenario{name: "expired-ca", reached: extended, start: func(w *world) {
		w.caEnded = true
		w.shelve(11 * validity)
	}}

	// The cluster was founded under a clock that was a year ahead. The control planes' operator says that it is right now.
	futureCA = scenario{name: "future-ca", reached: extended, start: func(w *world) {
		w.caEnded = true
		w.postdate(validity)
		w.shelve(time.Hour)
		for _, h := range w.hosts {
			if h.controlPlane {
				h.repairWhen("ClockImplausible", func() bool { return h.on && h.serving() })
			}
		}
	}}

	formByQuorum = scenario{name: "form-by-quorum", blank: true, sections: byQuorum, noWipes: true, start: form.start}
)

// damage fills files with garbage during a power cut.
func (h *host) damage(files ...string) {
	h.cutPower(time.Second, always(disk.Kept))
	for _, path := range files {
		h.disk.Put(path, []byte(garbage)).SetModified(imageDate)
	}
	h.disk.SyncAll()
}

func (h *host) recover() {
	h.insist(recoverCommand, func() bool { return h.stores(`"rebuild"`) || h.world.current() != nil })
}

func (h *host) takeBackup(then func()) {
	earlier := h.newestBackup()
	taken := func() bool { return h.newestBackup() != earlier }
	h.insist(backupCommand, taken)
	h.world.when(taken, then)
}

// postdate moves the certificates of the CAs and of the servers into the future.
func (w *world) postdate(by time.Duration) {
	later := func(content []byte) []byte {
		block, rest := pem.Decode(content)
		template := must(x509.ParseCertificate(block.Bytes))
		signer := authority{&x509.Certificate{Subject: template.Issuer}}
		template.NotBefore, template.NotAfter = template.NotBefore.Add(by), template.NotAfter.Add(by)
		return append(signer.sign(template, map[bool]keyPair{true: must(keyOf([]byte(signer.name()))), false: leafKeys[0]}[template.IsCA]), rest...)
	}
	for _, h := range w.hosts {
		for _, path := range []string{inPKI("ca.crt"), inPKI("etcd/ca.crt"), inPKI("apiserver.crt"), inPKI("etcd/server.crt"), paths.KubeletClientCert} {
			if h.disk.Has(path) {
				h.disk.Put(path, later(h.disk.Content(path)))
			}
		}
	}
}

func takesWrites(h *host) bool { return !h.world.current().refusesWrites() }

func (h *host) repairs(reason api.Reason) int {
	return cmp.Or(h.status().Repairs, &api.Repairs{}).Counts[reason]
}

// repaired is true once the first host shows these repairs in its status, and the cluster has an event of each.
func repaired(reasons ...api.Reason) func(*host) bool {
	return func(h *host) bool {
		objects := h.world.current().api
		return h.index > 0 || !slices.ContainsFunc(reasons, func(reason api.Reason) bool {
			return h.repairs(reason) == 0 || !slices.ContainsFunc(objects.Paths("/events/"), func(path string) bool {
				event := objects.Get(path)
				return event.Text("reason") == "Repaired" && event.Text("action") == string(reason)
			})
		})
	}
}

// lostSomething is true once the first host says what it has lost.
func lostSomething(what string) func(*host) bool {
	return func(h *host) bool {
		return restored(h) && (h.index > 0 || slices.ContainsFunc(cmp.Or(h.status().Repairs, &api.Repairs{}).Latest, func(r api.Repaired) bool { return strings.Contains(r.Lost, what) }))
	}
}

// recoverThen has all control planes but the first die, and calls then once that serves by itself.
func recoverThen(w *world, then func(comeBack func())) {
	first, dead := w.hosts[0], slices.DeleteFunc(slices.Clone(w.hosts[1:]), func(h *host) bool { return !h.controlPlane })
	w.current().replaced = true
	for _, h := range dead {
		h.switchOff(always(disk.Kept))
		h.retired = true
	}
	first.recover()
	w.when(func() bool { return first.stores(`"lineage"`) && first.serving() }, func() {
		then(func() {
			for _, h := range dead {
				h.retired = false
				h.boot()
			}
		})
	})
}

// neverRepaired tells a file that was synced from one that a repair has brought back.
func neverRepaired(h *host) bool { return h.status().Repairs == nil }

func unrepaired(h *host) bool {
	return h.repairs("RejoinEtcd")+h.repairs("RebuildEtcd")+h.repairs("RetireNode") == 0
}

func moved(h *host) bool {
	own := h.world.current().memberAt(h)
	return len(h.redirects) == 0 && !h.stores(`"move"`) && (own == nil || own.peer == h.ip+":2380")
}

func extended(h *host) bool {
	lasts := func(ca *x509.Certificate) bool { return valid(ca) && time.Until(ca.NotAfter) > 9*validity }
	own := lasts(h.authority("ca").Certificate) && lasts(certificateIn(h.credentials.ca)) && lasts(certificateIn(h.world.current().published().ca))
	return own && (!h.controlPlane || lasts(h.pods[apiServerPod].ca.Certificate) && time.Until(h.pods[etcdPod].expires) > 9*validity)
}
