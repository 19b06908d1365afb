package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
)

// promise is something that no run may break. The checks read the hosts themselves, never what the product has observed.
type promise string

const (
	converges   promise = "it converges"
	dataKept    promise = "served data is kept"
	oneCluster  promise = "there is one cluster"
	quorumKept  promise = "etcd keeps its quorum"
	kubeletSkew promise = "no kubelet is ahead of an API server"
	oneAtATime  promise = "one control plane changes at a time"
	truthful    promise = "all is good when every node says so"
	consented   promise = "no repair loses a write without cause and consent"
	trusted     promise = "no node is refused while keys are replaced"
	unconfirmed promise = "an unconfirmed file changes only its machine"

	// silenceBeforeInit is what the manual promises.
	silenceBeforeInit = 15 * time.Second
)

type violation struct {
	promise promise
	how     string
	at      time.Time
}

func (w *world) violate(p promise, format string, args ...any) {
	if !slices.ContainsFunc(w.broken, func(v violation) bool { return v.promise == p }) && !w.beyondLimit {
		how := fmt.Sprintf(format, args...)
		w.broken = append(w.broken, violation{p, how, time.Now()})
		w.log("check", how)
	}
}

// current is the cluster that users rely on, or nil.
func (w *world) current() *cluster {
	for _, c := range w.clusters {
		if c.served && !c.replaced {
			return c
		}
	}
	return nil
}

func (w *world) checkAlways() {
	current := w.current()
	if current == nil {
		return
	}
	w.checkTruth(current)
	w.checkLosses()
	w.checkTrust(current)
	w.checkDrains(current)
	w.checkUpdates()
	for _, c := range w.clusters {
		if c != current && c.served && !c.replaced {
			w.violate(oneCluster, "clusters %d and %d have both served", current.id, c.id)
		}
	}
	for _, server := range w.hosts {
		for _, h := range w.hosts {
			if run := server.pods[apiServerPod]; run.running() && h.kubelet.Minor > run.manifest.version.Minor && server.serving() && server.servedCluster() == current {
				w.violate(kubeletSkew, "%s runs kubelet %s, and %s API server %s", h.name, h.kubelet, server.name, run.manifest.version)
			}
		}
	}
}

// checkLosses allows for a loss only where the scenario has given a cluster up.
func (w *world) checkLosses() {
	givenUp := slices.ContainsFunc(w.clusters, func(c *cluster) bool { return c.replaced })
	for _, h := range w.hosts {
		if h.serving() && h.servedCluster() == w.sealed {
			w.violate(oneCluster, "%s serves the cluster that has been recovered elsewhere", h.name)
		}
		if s := h.status(); !givenUp && s != nil && s.Repairs != nil {
			if i := slices.IndexFunc(s.Repairs.Latest, func(r api.Repaired) bool { return r.Lost != "" }); i >= 0 {
				w.violate(consented, "%s says: %s", h.name, s.Repairs.Latest[i].Text())
			}
		}
	}
}

// checkTruth gives the nodes a minute to notice what is wrong.
func (w *world) checkTruth(c *cluster) {
	praised := !slices.ContainsFunc(w.hosts, func(h *host) bool {
		return !h.retired && (!h.on || h.unit(serviceUnit).process == nil || h.status() == nil || !h.status().Passes(true))
	})
	wrong := ""
	if praised {
		wrong = w.whatIsWrong(c)
	}
	if wrong == "" {
		w.praisedSince = time.Time{}
	} else if w.praisedSince = cmp.Or(w.praisedSince, time.Now()); time.Since(w.praisedSince) >= time.Minute {
		w.violate(truthful, "every node has said for a minute that all is good, but %s", wrong)
	}
}

// whatIsWrong is "" if a write would succeed, and every host runs with the settings that the cluster has.
func (w *world) whatIsWrong(c *cluster) string {
	if c.refusesWrites() || !slices.ContainsFunc(w.hosts, func(h *host) bool { return h.serving() && h.servedCluster() == c }) {
		return "no write succeeds"
	}
	option := ""
	if bytes.Contains(c.api.Raw(configMaps+"kubelet-config"), []byte("/good")) {
		option = "good"
	}
	for _, h := range w.hosts {
		if !h.retired && !h.runsWith(option) {
			return h.name + " does not run with the cluster's settings"
		}
	}
	return ""
}

// noteSignOfLife records whether probes that work would find a cluster now.
func (p *process) noteSignOfLife() {
	if slices.ContainsFunc(p.world.hosts, func(other *host) bool {
		return other != p.host && other.controlPlane && p.reaches(other) && (other.kubeletRuns() || other.serving())
	}) {
		p.signOfLife = time.Now()
	}
}

// checkFounding allows a second cluster only within the documented limit: the init node was
// wiped, has no `bootstrap: never` or `quorum`, and the whole cluster has been silent. Such a run ends there.
func (p *process) checkFounding() {
	switch current := p.world.current(); {
	case current == nil || current == p.ownCluster():
	case p.wiped && !p.file.neverFounds() && !strings.Contains(p.file.sections, byQuorum) && time.Since(p.signOfLife) >= silenceBeforeInit:
		p.world.beyondLimit = true
	default:
		p.world.violate(oneCluster, "%s runs kubeadm init beside cluster %d", p.name, current.id)
	}
}

// snapshot is what an effect is compared with.
type snapshot struct {
	cluster *cluster
	quorum  bool
	members []member
	// holdsVote says that the host has a voter's data.
	holdsVote bool
	pods      [4]container
}

func (p *process) noteBefore() snapshot {
	c := p.world.current()
	if c == nil {
		return snapshot{}
	}
	own := c.memberAt(p.host)
	return snapshot{c, p.world.quorum(c), slices.Clone(c.members), own != nil && !own.learner && !own.odd && p.world.holds(c, *own), p.pods}
}

func (p *process) checkEffect(effect string, before snapshot) {
	w, c := p.world, before.cluster
	if c == nil || c.replaced {
		return
	}
	if w.checkDrains(c); before.holdsVote && p.ownCluster() != c {
		w.violate(dataKept, "%s gives up a voter's data (%s)", p.name, effect)
	}
	if ca := p.authority("ca").name(); before.holdsVote && ca != "" && ca != c.ca.name() && c.preciousKey == "" {
		w.violate(dataKept, "%s replaces the cluster's CA (%s)", p.name, effect)
	}
	for _, e := range before.members {
		leaves := (p.action == resetAction || p.action == retireAction) && e.host == p.index || e.odd || p.action == "RetireNode" && time.Since(c.heard[e.host]) > retireAfter
		if !e.learner && !leaves && !slices.ContainsFunc(c.members, func(now member) bool { return now.id == e.id }) && w.holds(c, e) && !w.hosts[e.host].retired {
			w.violate(dataKept, "%s removes the voter on %s, which has its data (%s)", p.name, w.hosts[e.host].name, effect)
		}
	}

	// One or two members cannot restart one of them and keep quorum. And no
	// check of health foresees a fault that comes after the action has begun.
	_, voters := c.votes(func(member) bool { return true })
	unavoidable := voters <= 2 && p.pods[etcdPod].id != 0 && slices.Equal(before.members, c.members)
	// A full etcd has none worth keeping, nor has one whose CA is at its end.
	unavoidable = unavoidable || c.full || p.action == "SpreadCA" && p.world.caEnded
	if before.quorum && !unavoidable && w.faults == p.faultsBefore && !w.quorum(c) {
		w.violate(quorumKept, "%s costs etcd its quorum (%s)", p.name, effect)
	}
	if p.disturbs(before) && !p.repairs(before) {
		p.disturbing = true
		p.checkAlone(effect)
	}
}

// disturbs reports whether an effect has stopped a static pod or changed etcd's members.
func (p *process) disturbs(before snapshot) bool {
	for i, run := range before.pods {
		if before.holdsVote && run.running() && (run.id != p.pods[i].id || !p.pods[i].running()) {
			return true
		}
	}
	return !slices.EqualFunc(before.members, before.cluster.members, func(a, b member) bool { return a.id == b.id && a.learner == b.learner })
}

// repairs reports whether the action is one that the design lets go without the Lease, since the API server may be down.
func (p *process) repairs(before snapshot) bool {
	expiring := slices.ContainsFunc(before.pods[apiServerPod:], func(run container) bool { return run.running() && time.Until(run.expires) < validity/12 })
	// After a rollback the API server may run on a newer certificate than the one that is being replaced.
	if former := certificateIn(p.disk.Content(paths.Checkpoint + inPKI("apiserver.crt"))); former != nil {
		expiring = expiring || time.Until(former.NotAfter) < validity/12
	}
	return p.action == "RollBack" || p.action == "RepairFiles" || p.action == "RenewCertificates" && expiring || p.action == "SpreadCA" && p.world.caEnded ||
		before.cluster.full || before.cluster.corrupt || slices.Contains([]string{"UseSpares", "ClearRuntime", "MoveAddress"}, p.action)
}

// checkAlone ignores a host that is cut off: it cannot learn that its Lease has passed on.
func (p *process) checkAlone(effect string) {
	for _, other := range p.world.hosts {
		for _, theirs := range other.processes {
			if other != p.host && p.reaches(other) && theirs.disturbing {
				p.world.violate(oneAtATime, "%s (%s) while %s is in %s", p.name, effect, other.name, theirs.action)
			}
		}
	}
}
