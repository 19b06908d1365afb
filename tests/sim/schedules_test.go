package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	schedules = flag.Uint64("schedules", 1000, "how many random schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first one")
)

// storm is the time within which a schedule's faults begin.
const storm = 90 * time.Second

func TestSchedules(t *testing.T) {
	beyondLimit := uint64(0)
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		if mustHoldSchedule(t, seed).beyondLimit {
			beyondLimit++
		}
	}
	t.Logf("%d schedules, of which %d ended with a wiped init node and a silent cluster", *schedules, beyondLimit)
	if beyondLimit > 1+*schedules/20 {
		t.Error("too many schedules end early, and so show nothing")
	}
}

// In each of these, one of five control planes is cut off in its turn, and is back just after another has taken over.
func TestSeedsOfALostLease(t *testing.T) {
	for _, seed := range []uint64{1389, 9902, 10305, 14851, 18131} {
		mustHoldSchedule(t, seed)
	}
}

// A control plane joins just before another publishes changed settings.
func TestSeedOfAJoinBeforeAChange(t *testing.T) { mustHoldSchedule(t, 16799) }

func mustHoldSchedule(t *testing.T, seed uint64) *world {
	t.Helper()
	w, name := runSchedule(t, seed)
	mustHold(t, w, fmt.Sprintf("%s; repeat it with: go test ./tests/sim -run Schedules -schedules 1 -seed %d", name, seed))
	return w
}

func TestSeedDecidesTheRun(t *testing.T) {
	for seed := range uint64(20) {
		first, _ := runSchedule(t, seed)
		second, _ := runSchedule(t, seed)
		if first.story() != second.story() {
			t.Fatalf("seed %d gave two histories:\n%s\n%s", seed, first.story(), second.story())
		}
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func runSchedule(t *testing.T, seed uint64) (w *world, name string) {
	random := rand.New(rand.NewPCG(seed, 1))
	sc := oneOf(random, form, form, rejoinInit, restoreBlank, restoreSurvivor, upgrade, upgrade, goodChange, badChange, renewal, expiry, brokenFile)
	s := oneOf(random, size{1, 1}, size{2, 1}, size{3, 0}, size{3, 1}, size{3, 1}, size{3, 1}, size{5, 0})
	if sc.needsThree {
		s.controlPlanes = max(s.controlPlanes, 3)
	}
	// A wiped machine has only its file to join with, and these scenarios spoil it.
	wipes := len(sc.blocked) == 0
	w = run(t, sc, s, seed, func(w *world) (calm time.Duration) {
		if first := w.machines[0]; !sc.blank && first.desired.Cluster != nil && random.IntN(2) == 0 {
			first.neverFound()
		}
		for range 1 + random.IntN(5) {
			at, length := w.upTo(storm), oneOf(random, 3*time.Second, 10*time.Second, 25*time.Second, 70*time.Second)
			calm = max(calm, at+length+time.Second)
			w.after(at, func() { strike(w, length, wipes) })
		}
		return calm
	})
	return w, fmt.Sprintf("%s with %d control planes and %d workers", sc.name, s.controlPlanes, s.workers)
}

// strike prefers a machine that is in the middle of an action.
func strike(w *world, length time.Duration, wipes bool) {
	m := oneOf(w.random, w.machines...)
	for _, busy := range w.machines {
		if busy.service != nil && busy.service.acting != nil && w.random.IntN(2) == 0 {
			m = busy
		}
	}
	anyDamage := func() damage { return oneOf(w.random, writeKept, writeTorn, writeLost) }
	switch kind := w.random.IntN(12); {
	case kind < 2:
		m.crash()
	case kind < 4:
		m.partition(1+w.random.IntN(2), length)
	case kind < 6:
		m.failProbes(oneOf(w.random, diskProbes, networkProbes, diskProbes|networkProbes), length)
	case kind < 7:
		for _, each := range w.machines {
			each.cutPower(w.upTo(length), anyDamage)
		}
	case kind < 9 && wipes && m.expendable():
		m.wipe(length)
	default:
		m.cutPower(length, anyDamage)
	}
}
