package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"kairos-kubeadm/tests/sim/disk"
)

var (
	schedules = flag.Uint64("schedules", 200, "how many random schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first one")
	soak      = flag.Duration("soak", 0, "how long TestSoak runs new seeds")
)

// storm is the time within which a schedule's faults begin.
const storm = 40 * time.Second

// failedSeeds have each shown a fault once. A change to the product or the model gives a seed another course,
// so the faults themselves have tests of their own too.
var failedSeeds = []uint64{
	1389, 9902, 10305, 14851, 16799, 18131,
	1798603368114, 1798603368223, 1798603368368, 1798603368839, 1798603369067, 1798603369114, 1798603369163, 1798603369361,
	1798604301714, 1798605090011, 1798609738549, 1798610088967, 1798785208128, 1798785208358,
	1798785392972, 1798785393767, 1798786322901,
}

func TestSchedules(t *testing.T) {
	t.Parallel()
	var beyondLimit uint64
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		if mustHoldSchedule(t, seed).beyondLimit {
			beyondLimit++
		}
	}
	if beyondLimit > 1+*schedules/20 {
		t.Errorf("%d schedules end early, with a wiped init node and a silent cluster, and so show nothing", beyondLimit)
	}
}

func TestSeedsThatHaveFailed(t *testing.T) {
	t.Parallel()
	for _, seed := range failedSeeds {
		mustHoldSchedule(t, seed)
	}
}

func mustHoldSchedule(t *testing.T, seed uint64) *world {
	t.Helper()
	w, name := runSchedule(t, seed)
	mustHold(t, w, fmt.Sprintf("%s; repeat it with: go test ./tests/sim -run Schedules -schedules 1 -seed %d", name, seed))
	return w
}

// TestSoak runs seeds from the clock, which no earlier run has had, on every core.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		return
	}
	start := time.Now()
	first := uint64(start.Unix()) * 1000
	var count atomic.Uint64
	t.Run("cores", func(t *testing.T) {
		for core := range runtime.GOMAXPROCS(0) {
			t.Run(strconv.Itoa(core), func(t *testing.T) {
				for t.Parallel(); time.Since(start) < *soak; {
					seed := first + count.Add(1)
					if w, name := runSchedule(t, seed); len(w.broken) > 0 {
						fmt.Printf("The seed %d fails in %s: %s: %s.\n", seed, name, w.broken[0].promise, w.broken[0].how)
						t.Fail()
					}
				}
			})
		}
	})
	fmt.Printf("Ran %d schedules from the seed %d, %.1f a second.\n", count.Load(), first+1, float64(count.Load())/time.Since(start).Seconds())
}

func TestSeedDecidesTheRun(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		first, _ := runSchedule(t, seed)
		second, _ := runSchedule(t, seed)
		if changes := diff.Diff("first", []byte(first.story(false)), "second", []byte(second.story(false))); changes != nil {
			t.Fatalf("seed %d gave two histories:\n%.3000s", seed, changes)
		}
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func runSchedule(t *testing.T, seed uint64) (w *world, name string) {
	random := rand.New(rand.NewPCG(seed, 1))
	sc := oneOf(random, form, form, formEncrypted, rejoinInit, restoreBlank, restoreSurvivor, upgrade, upgrade, goodChange, badChange,
		renewal, expiry, brokenFile, leave, adoption, encryptLater, newSecrets, workloads, fullEtcd,
		damagedMember, alarmedMember, lostLog, recovery, damagedNode, renumbered, shuffled, newEndpoint, agedCA, expiredCA, formByQuorum)
	s := oneOf(random, size{1, 0}, size{1, 1}, size{1, 1}, size{2, 1}, size{3, 0}, size{3, 0}, size{3, 0}, size{3, 1}, size{5, 0})
	s.controlPlanes = max(s.controlPlanes, sc.least)
	// A wiped machine has only its file to join with, and these scenarios spoil it.
	wipes := len(sc.blocked) == 0 && !sc.noWipes
	if sc.alone {
		s.controlPlanes = 1
	}
	if random.IntN(2) == 0 && !sc.blank {
		start := sc.start
		sc.start = func(w *world) {
			w.hosts[0].file = w.hosts[0].file.with(neverFound)
			if start(w); w.hosts[0].file.neverFounds() {
				w.hosts[0].apply(w.hosts[0].file)
			}
		}
	}
	w = run(t, sc, s, seed, func(w *world) (calm time.Duration) {
		for range 1 + random.IntN(5) {
			at, length := w.upTo(storm), oneOf(random, 3*time.Second, 10*time.Second, 25*time.Second, 70*time.Second)
			calm = max(calm, at+length+time.Second)
			w.after(at, func() { strike(w, length, wipes) })
		}
		return calm
	})
	return w, fmt.Sprintf("%s with %d control planes and %d workers", sc.name, s.controlPlanes, s.workers)
}

func (h *host) busy() bool {
	return slices.ContainsFunc(h.processes, func(p *process) bool { return p.action != "" })
}

// strike prefers a host that is in the middle of an action.
func strike(w *world, length time.Duration, wipes bool) {
	h := oneOf(w.random, w.hosts...)
	for _, other := range w.hosts {
		if other.busy() && w.random.IntN(2) == 0 {
			h = other
		}
	}
	anyFate := func() disk.Fate { return oneOf(w.random, disk.Kept, disk.Torn, disk.Lost) }
	switch kind := w.random.IntN(12); {
	case kind < 2:
		h.crash()
	case kind < 4:
		h.partition(1+w.random.IntN(2), length)
	case kind < 6:
		h.failProbes(oneOf(w.random, diskProbes, networkProbes, diskProbes|networkProbes), length)
	case kind < 7:
		for _, each := range w.hosts {
			each.cutPower(w.upTo(length), anyFate)
		}
	case kind < 9 && wipes && h.expendable():
		h.wipe(length)
	default:
		h.cutPower(length, anyFate)
	}
}

// deaths are etcd's last words on sound files: after a fault of the memory, and of a disk that is slow or away.
var deaths = []string{
	"panic: assertion failed in go.etcd.io/bbolt",
	`{"level":"fatal","msg":"failed to open database in go.etcd.io/bbolt","error":"input/output error"}`,
	`{"level":"fatal","msg":"failed to recover v3 backend","error":"timeout"}`,
}

// TestMisleadingEvidence gives every consent, and then only faults that leave the data sound. Nothing of etcd may be repaired.
func TestMisleadingEvidence(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*schedules/8; seed++ {
		random := rand.New(rand.NewPCG(seed, 2))
		s := oneOf(random, size{1, 0}, size{1, 1}, size{3, 0}, size{3, 0})
		sc := scenario{name: "misled", sections: autoRestore + "\n" + byQuorum + "\nretireAfter: 1h", reached: unrepaired, start: func(w *world) {
			if leap := oneOf(random, 0, 0, 2*validity, 30*validity); leap > 0 {
				w.caEnded = leap > 10*validity
				w.skip(leap)
			}
		}}
		w := run(t, sc, s, seed, func(w *world) (calm time.Duration) {
			for _, h := range w.hosts {
				at, length := w.upTo(storm), oneOf(random, 25*time.Second, 70*time.Second, 7*time.Minute)
				calm = max(calm, at+length+time.Second)
				w.after(at, func() { mislead(h, length) })
			}
			return calm
		})
		mustHold(t, w, fmt.Sprint("the misleading schedule ", seed))
	}
}

func mislead(h *host, length time.Duration) {
	switch random := h.world.random; random.IntN(4) {
	case 0:
		h.fault("etcd waits for its disk")
		h.stalledUntil = time.Now().Add(length)
	case 1:
		h.partition(1+h.index, length)
	case 2:
		h.failProbes(diskProbes|networkProbes, length)
	default:
		h.dying = append(slices.Repeat(deaths[1:], random.IntN(4)), deaths[0])
		h.cutPower(time.Second, always(disk.Kept))
	}
}
