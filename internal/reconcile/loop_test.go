package reconcile

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/report/logging"
	"kairos-kubeadm/internal/state"
)

// worker is a settled member until a test changes its facts.
type worker struct {
	facts plan.Facts
	file  domain.ClusterContext
	act   func(api.Reason) error
	// applied is when the operator runs `apply`, if ever.
	applied time.Time
	// look is how long Observe takes.
	look time.Duration

	passes  int
	acted   map[api.Reason][]time.Time
	reports []api.Status
}

func newWorker() *worker {
	w := &worker{file: domain.ClusterContext{Role: domain.RoleWorker}, acted: map[api.Reason][]time.Time{}}
	version := domain.Version{Major: 1, Minor: 34}
	w.facts = plan.Facts{
		Version: version, State: state.State{Member: &state.Member{Cluster: &w.file, Version: version}},
		Disk:   plan.Disk{Kubeconfig: machine.Yes, ControlPlane: machine.No, EtcdData: machine.No},
		Member: plan.Member{KubeletKept: true, MarkersCurrent: true},
	}
	return w
}

func (w *worker) ConfigRead() time.Time {
	if time.Now().Before(w.applied) {
		return time.Time{}
	}
	return w.applied
}

func (w *worker) Observe(context.Context) (domain.Desired, plan.Facts) {
	w.passes++
	<-time.After(w.look)
	return domain.Desired{Cluster: &w.file}, w.facts
}

func (w *worker) Act(_ context.Context, reason api.Reason, _ plan.Plan, _ plan.Facts, _ func(string)) error {
	w.acted[reason] = append(w.acted[reason], time.Now())
	return w.act(reason)
}

// run is for use inside synctest, where the time passes at once.
func (w *worker) run(t *testing.T, limit time.Duration) (last api.Status) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	loop := Loop{Jitter: linux.Machine.Jitter, Node: w, Log: logging.New(io.Discard), Report: func(s api.Status) error {
		w.reports = append(w.reports, s)
		return nil
	}}
	loop.Run(ctx)
	return w.reports[len(w.reports)-1]
}

func gaps(times []time.Time) (between []time.Duration) {
	for i := 1; i < len(times); i++ {
		between = append(between, times[i].Sub(times[i-1]))
	}
	return between
}

var errBroken = errors.New("modprobe is missing")

func TestSettledNodeReportsOnceAndLooksRarely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorker()
		if last := w.run(t, time.Hour); last.Kind != api.KindConverged || len(w.reports) != 1 || w.passes < 30 || w.passes > 61 {
			t.Errorf("%d passes reported %+v", w.passes, w.reports)
		}
	})
}

func TestFailuresBackOffToACapAndStarveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWorker(), time.Now()
		w.facts.HostSteps, w.facts.Member.MarkersCurrent = []string{"load overlay"}, false
		w.act = func(reason api.Reason) error {
			if reason == plan.PrepareHost {
				return errBroken
			}
			w.facts.Member.MarkersCurrent = true
			return nil
		}
		if last := w.run(t, time.Hour); last.Reason != plan.PrepareHost || last.LastError != errBroken.Error() {
			t.Errorf("the status is %+v", last)
		}
		if got := w.acted[plan.WriteMarkers]; len(got) != 1 || !got[0].Equal(start) {
			t.Errorf("the later action ran at %v", got)
		}
		pauses := gaps(w.acted[plan.PrepareHost])
		if !slices.IsSorted(pauses[:8]) || pauses[0] < firstBackoff || slices.Max(pauses) < longestBackoff || slices.Max(pauses) > longestBackoff+longestWait {
			t.Errorf("the pauses were %v", pauses)
		}
	})
}

func TestActionWithoutEffectDoesNotSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorker()
		w.facts.HostSteps, w.facts.Member.MarkersCurrent = []string{"load overlay"}, false
		w.act = func(api.Reason) error {
			if w.passes > 10_000 {
				t.Fatal("the loop spins")
			}
			return nil
		}
		w.run(t, time.Hour)
		for _, reason := range []api.Reason{plan.PrepareHost, plan.WriteMarkers} {
			if tries := len(w.acted[reason]); tries == 0 || tries > 100 {
				t.Errorf("%s ran %d times in an hour", reason, tries)
			}
		}
	})
}

func TestPostponedActionIsASteadyWaitAndNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWorker(), time.Now()
		w.facts.Member.Cordoned = true
		w.act = func(api.Reason) error { return api.Wait(plan.LockHeld, "It is b's turn.") }
		if last := w.run(t, time.Hour); last.Reason != plan.LockHeld || last.LastError != "" || !last.Since.Equal(start) || len(w.reports) != 2 {
			t.Errorf("reported %+v", w.reports)
		}
		if pauses := gaps(w.acted[plan.Uncordon]); slices.Min(pauses) < postponement || slices.Max(pauses) > longestWait {
			t.Errorf("the pauses were from %s to %s", slices.Min(pauses), slices.Max(pauses))
		}
	})
}

func TestApplyEndsTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorker()
		w.facts.HostSteps, w.applied = []string{"load overlay"}, time.Now().Add(20*time.Minute)
		w.act = func(api.Reason) error {
			if w.ConfigRead().IsZero() {
				return errBroken
			}
			w.facts.HostSteps = nil
			return nil
		}
		if last := w.run(t, 20*time.Minute+2*time.Second); last.Kind != api.KindConverged || last.LastError != "" || !last.ConfigRead.Equal(w.applied) {
			t.Errorf("the status is %+v", last)
		}
	})
}

// A look and a refusal each take seconds when a peer is down, which is also when actions are postponed.
func TestSlowActionsThatArePostponedStarveNothing(t *testing.T) {
	for name, tt := range map[string]struct {
		look, refusal time.Duration
		// second is how the action between the postponed one and the last goes.
		second error
	}{
		"slow looks":                      {look: 2 * postponement, second: errBroken},
		"two that are postponed in turn":  {refusal: 2 * postponement, second: api.Wait(plan.LockHeld, "It is b's turn.")},
		"beside one that changes nothing": {look: postponement / 2, refusal: postponement},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, start := newWorker(), time.Now()
				w.look = tt.look
				w.facts.HostSteps, w.facts.Member.KubeletKept, w.facts.Member.MarkersCurrent = []string{"load overlay"}, false, false
				order := plan.Next(domain.Desired{Cluster: &w.file}, w.facts).Decisions
				first, second, last := order[0].Reason, order[1].Reason, order[2].Reason
				w.act = func(reason api.Reason) error {
					switch reason {
					case first:
						<-time.After(tt.refusal)
						return api.Wait(plan.ClusterUnhealthy, "b does not answer.")
					case second:
						<-time.After(tt.refusal)
						return tt.second
					}
					return errBroken
				}
				w.run(t, time.Hour)
				if got := w.acted[last]; len(got) == 0 || got[0].Sub(start) > time.Minute {
					t.Errorf("%s ran %d times, and not in the first minute", last, len(got))
				}
				if longest := slices.Max(gaps(w.acted[first])); longest > time.Minute {
					t.Errorf("%s was not tried for %s", first, longest)
				}
				if tries := len(w.acted[second]); tt.second == nil && tries > 100 {
					t.Errorf("%s ran %d times without effect", second, tries)
				}
			})
		})
	}
}
