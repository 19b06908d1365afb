package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/plan"
)

// patience is how long a world may take to settle once it is left alone.
const patience = 30 * time.Minute

// operatorTime is the time within which a scenario's operator has done everything.
const operatorTime = 30 * time.Second

// size is how many machines there are.
type size struct{ controlPlanes, workers int }

// scenario is what an operator does, and what must come of it.
type scenario struct {
	name string
	// blank starts from empty machines, not from a settled cluster.
	blank bool
	// needsThree says that it makes no sense with fewer control planes.
	needsThree bool
	start      func(*world)
	// reached, if set, is what must hold of each machine, beyond its being a healthy member.
	reached func(*machine) bool
	// blocked are the reasons with which a node may end up asking for a person.
	blocked []api.Reason
}

func newWorld(s size) *world {
	w := &world{}
	for i := range s.controlPlanes + s.workers {
		role, name := domain.RoleControlPlane, fmt.Sprint("cp", i+1)
		if i == 0 {
			role = domain.RoleInit
		} else if i >= s.controlPlanes {
			role, name = domain.RoleWorker, fmt.Sprint("worker", i+1-s.controlPlanes)
		}
		w.machines = append(w.machines, &machine{
			world: w, index: i, name: name, controlPlane: role.IsControlPlane(), image: oldVersion, desired: domain.Desired{Cluster: cloudConfig(role)},
		})
	}
	return w
}

// eachSoon has the operator get round to every machine, in no particular order.
func (w *world) eachSoon(do func(*machine)) {
	for _, m := range w.machines {
		w.after(w.upTo(operatorTime), func() { do(m) })
	}
}

func (m *machine) runsWith(etcdAndKubelet, apiServer setting) bool {
	return m.disk.files[kubeletConfig].setting == etcdAndKubelet &&
		(!m.controlPlane || m.pod(etcdPod).manifest.setting == etcdAndKubelet && m.pod(apiServerPod).manifest.setting == apiServer)
}

func changeSettings(apiServer setting) func(*world) {
	return func(w *world) {
		w.eachSoon(func(m *machine) {
			if m.controlPlane {
				m.apply(domain.Desired{Cluster: withSettings(*m.desired.Cluster, apiServer)})
			}
		})
	}
}

func renewed(m *machine) bool {
	fresh := func(f file) bool { return f.expires.Sub(m.world.now) > validity/2 }
	return !m.controlPlane || fresh(m.pod(apiServerPod).certificate) && fresh(m.disk.files[etcdCert]) && fresh(m.disk.files[adminConf])
}

// shelve keeps the machines switched off until every certificate has expired.
func shelve(w *world) {
	for _, m := range w.machines {
		m.switchOff(always(writeKept))
		m.ageCertificates(2 * validity)
	}
	w.eachSoon((*machine).boot)
}

// loseAndRestore wipes the control planes, the first only if all, and has that one restored. It has
// `bootstrap: never`, or it would race the operator to found an empty cluster.
func loseAndRestore(all bool) func(*world) {
	return func(w *world) {
		lost, first := w.current(), w.machines[0]
		backup := *lost
		backup.served, backup.restored, lost.replaced = false, true, true
		first.neverFound()
		for _, m := range w.machines {
			if m.controlPlane && (all || m != first) {
				m.wipe(w.upTo(operatorTime))
			}
		}
		w.after(5*time.Second, func() { first.restoreFrom(backup) })
	}
}

func (m *machine) neverFound() {
	m.desired.Cluster = new(*m.desired.Cluster)
	m.desired.Cluster.NeverFound = true
}

func restored(m *machine) bool { return m.world.current().restored }

var (
	form = scenario{name: "form", blank: true, start: func(w *world) { w.eachSoon((*machine).boot) }}

	rejoinInit = scenario{name: "rejoin-init", needsThree: true, start: func(w *world) { w.machines[0].wipe(5 * time.Second) }}

	leave = scenario{name: "leave", start: func(w *world) { w.machines[1].resetUntilDone() }, reached: func(m *machine) bool { return m.world.machines[1].wiped }}

	restoreBlank    = scenario{name: "restore-blank", start: loseAndRestore(true), reached: restored}
	restoreSurvivor = scenario{name: "restore-survivor", needsThree: true, start: loseAndRestore(false), reached: restored}

	upgrade = scenario{
		name:  "upgrade",
		start: func(w *world) { w.eachSoon(func(m *machine) { m.reboot(newVersion) }) },
		reached: func(m *machine) bool {
			return m.kubelet == newVersion && m.world.current().record.Addons == newVersion &&
				(!m.controlPlane || !slices.ContainsFunc(m.pods[:], func(p pod) bool { return p.manifest.version != newVersion }))
		},
	}

	goodChange = scenario{
		name: "good-change", start: changeSettings(goodSetting),
		reached: func(m *machine) bool { return m.runsWith(goodSetting, goodSetting) },
	}

	badChange = scenario{
		name: "bad-change", start: changeSettings(badSetting), blocked: []api.Reason{plan.ChangeRolledBack},
		reached: func(m *machine) bool { return m.runsWith("", "") },
	}

	renewal = scenario{name: "renewal", reached: renewed, start: func(w *world) {
		for _, m := range w.machines {
			m.ageCertificates(validity * 3 / 4)
		}
	}}

	expiry = scenario{name: "expiry", start: shelve, reached: renewed}

	// brokenFile needs the service at work: nothing else brings these nodes back.
	brokenFile = scenario{
		name: "broken-file", reached: renewed, blocked: []api.Reason{plan.ConfigInvalid, plan.ConfigMissing, plan.ChangeRefused},
		start: func(w *world) {
			for _, m := range w.machines {
				otherRole := cloudConfig(domain.RoleControlPlane)
				if m.controlPlane {
					otherRole.Role = domain.RoleWorker
				}
				m.apply([]domain.Desired{{Problems: []string{"line 3: a mistake"}}, {}, {Cluster: otherRole}}[m.index%3])
			}
			shelve(w)
		},
	}
)

// settle runs the world until the scenario has come true. Nothing more is done to it after calm.
func (w *world) settle(sc scenario, calm time.Duration) {
	quietFrom := w.now.Add(max(calm, operatorTime))
	var lacking *machine
	settled := w.runUntil(calm+patience, func() bool {
		if w.now.Before(quietFrom) {
			return false
		}
		lacking = w.unsettled(sc)
		return lacking == nil
	})
	if !settled && !w.beyondLimit && len(w.broken) == 0 {
		w.violate(converges, "%s has not settled after %s", lacking.name, patience)
	}
}

// unsettled is a machine that is not yet as it should be, or nil.
func (w *world) unsettled(sc scenario) *machine {
	c := w.current()
	idle := func(decisions []api.Decision) bool {
		return !slices.ContainsFunc(decisions, func(d api.Decision) bool { return !slices.Contains(sc.blocked, d.Reason) })
	}
	for _, m := range w.machines {
		if c == nil || m.service == nil || m.service.acting != nil || !m.isHealthyMember(c) || sc.reached != nil && !sc.reached(m) || !idle(m.service.status.Concerns) {
			return m
		}
	}
	// A status may be a minute old.
	for _, m := range w.machines {
		if !idle(plan.Next(m.service.Observe(context.Background())).Decisions) {
			return m
		}
	}
	return nil
}

func (m *machine) isHealthyMember(c *cluster) bool {
	own := c.nodes[m.index]
	if !m.kubeletRuns() || m.apiFor(kubeletCert) != c || !own.ready(m.world.now) || own.cordoned {
		return false
	}
	return !m.controlPlane || own.controlPlane && m.ownCluster() == c && m.controlPlaneHealthy()
}
