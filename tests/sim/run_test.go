package sim

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/sim/disk"
)

func TestMain(m *testing.M) {
	// The heap is small and short-lived, so the default collects far too often.
	debug.SetGCPercent(800)
	time.Local = time.UTC
	m.Run()
}

const (
	// patience is how long a world may take to settle once it is left alone.
	patience = 30 * time.Minute
	// operatorTime is the time within which a scenario's operator has got round to every host.
	operatorTime = 20 * time.Second
)

var (
	oldImage = image{version: domain.Version{Major: 1, Minor: 33, Patch: 4}}
	newImage = image{version: domain.Version{Major: 1, Minor: 34, Patch: 1}}
)

// size is how many hosts there are.
type size struct{ controlPlanes, workers int }

// scenario is what an operator does, and what must come of it.
type scenario struct {
	name string
	// blank starts from empty hosts, not from a settled cluster.
	blank bool
	// endpoint is the balancer unless it is set, and sections are in the control planes' files from the start.
	endpoint, sections string
	// least is how many control planes it needs.
	least int
	// alone says that it needs exactly one, and noWipes that no further disk may be lost in it.
	alone, noWipes bool
	start          func(*world)
	// reached, if set, is what must hold of each host, beyond its being a healthy member.
	reached func(*host) bool
	// blocked are the reasons with which a node may end up asking for a person.
	blocked []api.Reason
}

func newWorld(sc scenario, s size) *world {
	w := &world{now: imageDate.AddDate(0, 1, 0), outside: newOutside()}
	var peers []string
	for i := range s.controlPlanes + s.workers {
		h := &host{
			world: w, index: i, name: fmt.Sprint("cp", i+1), ip: fmt.Sprint("192.0.2.", i+1), controlPlane: i < s.controlPlanes,
			image: oldImage, disk: disk.New(), free: 32 << 30, images: map[string]bool{}, units: map[string]*unit{},
			file: cloudConfig{role: domain.RoleControlPlane, token: "the-simulated-cluster-token", endpoint: cmp.Or(sc.endpoint, balancer)},
		}
		if w.hosts = append(w.hosts, h); h.controlPlane {
			peers = append(peers, h.ip)
		} else {
			h.name, h.file.role = fmt.Sprint("worker", i+1-s.controlPlanes), domain.RoleWorker
		}
	}
	for _, h := range w.hosts[:s.controlPlanes] {
		// So that a wiped init node looks for the others.
		h.file = h.file.with("peers: ["+strings.Join(peers, ", ")+"]", sc.sections)
	}
	w.hosts[0].file.role = domain.RoleInit
	return w
}

// settledWorlds saves each run from forming its cluster anew.
var settledWorlds sync.Map

// run plays a scenario. disturb arranges the faults, and returns when the last of them is over.
func run(t *testing.T, sc scenario, s size, seed uint64, disturb func(*world) time.Duration) *world {
	t.Helper()
	return play(t, sc, s, seed, func(w *world) {
		var calm time.Duration
		w.locked(func() { sc.start(w); calm = disturb(w) })
		w.settle(sc, calm)
	})
}

// play gives script the world that a scenario starts from.
func play(t *testing.T, sc scenario, s size, seed uint64, script func(*world)) *world {
	t.Helper()
	w := newWorld(sc, s)
	if !sc.blank {
		formed, _ := settledWorlds.LoadOrStore(fmt.Sprint(s, sc.endpoint, sc.sections), sync.OnceValue(func() *world {
			forming := form
			forming.endpoint, forming.sections = sc.endpoint, sc.sections
			return run(t, forming, s, 0, undisturbed)
		}))
		w = formed.(func() *world)()
		mustHold(t, w, "forming the cluster")
		w = w.clone()
	}
	synctest.Test(t, func(*testing.T) {
		defer w.end()
		time.Sleep(time.Until(w.now))
		w.locked(func() { w.begin(seed) })
		script(w)
	})
	return w
}

func undisturbed(*world) time.Duration { return 0 }

func mustHold(t *testing.T, w *world, which string) {
	t.Helper()
	for _, v := range w.broken {
		t.Errorf("broken: %s: %s", v.promise, v.how)
	}
	if len(w.broken) > 0 {
		t.Fatalf("in %s\n%s", which, w.story(true))
	}
}

// waitUntil reports whether done came true within limit, before any promise was broken.
func (w *world) waitUntil(limit time.Duration, done func() bool) (reached bool) {
	for end, over := time.Now().Add(limit), false; !over && !reached && time.Now().Before(end); {
		time.Sleep(time.Second)
		w.locked(func() { over = w.beyondLimit || len(w.broken) > 0; reached = !over && done() })
	}
	return reached
}

// do runs a command on a host, and waits for it.
func (h *host) do(command func(context.Context, *process) error) (err error) {
	var p *process
	err = errKilled
	h.world.locked(func() { p = h.spawn("command", command, func(outcome error) { err = outcome }) })
	<-p.killed
	h.world.locked(func() {})
	return err
}

// plan is what the command of that name prints on a host.
func (h *host) plan() api.Status {
	planned := make(chan api.Status, 1)
	var desired domain.Desired
	h.world.locked(func() { desired = h.desired(true) })
	if h.do(func(ctx context.Context, p *process) error { planned <- planOf(ctx, p, desired); return nil }) != nil {
		return api.Status{Concerns: []api.Decision{{Reason: "Killed"}}}
	}
	return <-planned
}

var statusIn = parsed(fromJSON[api.Status])

func (h *host) status() *api.Status { return statusIn(h.disk.Content(paths.Status)) }

// settle runs the world until the scenario has come true. Nothing more is done to it after calm.
func (w *world) settle(sc scenario, calm time.Duration) {
	idle := func(s *api.Status) bool {
		return s != nil && !slices.ContainsFunc(s.Concerns, func(d api.Decision) bool { return !slices.Contains(sc.blocked, d.Reason) })
	}
	quietFrom, end := time.Now().Add(calm), time.Now().Add(calm+patience)
	var lacking *host
	settled := func() bool {
		for _, lacking = range w.hosts {
			if !lacking.retired && (!lacking.isHealthyMember() || !idle(lacking.status()) || sc.reached != nil && !sc.reached(lacking)) {
				return false
			}
		}
		return w.pending == 0 && time.Now().After(quietFrom)
	}
	for w.waitUntil(time.Until(end), settled) {
		// A status may be a minute old.
		if !slices.ContainsFunc(w.hosts, func(h *host) bool { lacking = h; return !h.retired && !idle(new(h.plan())) }) {
			return
		}
		time.Sleep(4 * time.Second)
	}
	w.locked(func() {
		if len(w.broken) == 0 {
			w.violate(converges, "%s has not settled after %s, with %d of the operator's steps left", lacking.name, patience, w.pending)
		}
	})
}

func (h *host) isHealthyMember() bool {
	c := h.world.current()
	if c == nil || !h.kubeletRuns() || h.kubeletsCluster() != c || !c.ca.admits(h.kubeletCertificate()) || h.unit(serviceUnit).process == nil {
		return false
	}
	own := c.node(h.name)
	if !isReady(own) || own.Spec.Unschedulable {
		return false
	}
	_, marked := own.Labels[controlPlaneLabel]
	return !h.controlPlane || marked && h.ownCluster() == c && h.controlPlaneHealthy()
}
