package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/report/logging"
	"kairos-kubeadm/internal/store"
)

const first, second, last api.Reason = "First", "Second", "Last"

// worker is a settled node until a test makes actions due.
type worker struct {
	due []api.Reason
	act func(api.Reason) error
	// applied is when the operator runs `apply`, if ever.
	applied time.Time
	// look is how long it takes to observe.
	look time.Duration
	// desk, if set, is the loop's.
	desk *Desk

	passes  int
	acted   map[api.Reason][]time.Time
	reports []api.Status
}

func newWorker() *worker { return &worker{acted: map[api.Reason][]time.Time{}} }

func (w *worker) ConfigRead() time.Time {
	if time.Now().Before(w.applied) {
		return time.Time{}
	}
	return w.applied
}

func (w *worker) survey(ctx context.Context, _ func(string)) *Plan {
	rule := Concern[*worker, []api.Reason]{
		Observe: func(context.Context, *worker) []api.Reason {
			w.passes++
			<-time.After(w.look)
			return w.due
		},
		Decide: func(due []api.Reason, p *Plan) {
			for _, reason := range due {
				p.Add(api.Act(reason, "Working."))
			}
		},
		Actions: Actions[[]api.Reason]{},
	}
	for _, reason := range w.due {
		rule.Actions[reason] = func([]api.Reason, context.Context) error {
			w.acted[reason] = append(w.acted[reason], time.Now())
			return w.act(reason)
		}
	}
	p := Survey(ctx, w, Past{}, Rule[*worker](rule))
	p.Rest = time.Minute
	return p
}

// run is for use inside synctest, where the time passes at once.
func (w *worker) run(t *testing.T, limit time.Duration) api.Status {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	loop := Loop{Survey: w.survey, ConfigRead: w.ConfigRead, Desk: cmp.Or(w.desk, deskIn(t.TempDir())), Log: logging.New(io.Discard), Report: func(s api.Status) error {
		w.reports = append(w.reports, s)
		return nil
	}}
	loop.Run(ctx)
	return w.reports[len(w.reports)-1]
}

func deskIn(dir string) *Desk {
	return OpenDesk(store.Note[[]*Request]{Disk: linux.Under(dir), Path: "/requests"})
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
		if status := w.run(t, time.Hour); status.Kind != api.KindConverged || len(w.reports) != 1 || w.passes < 30 || w.passes > 61 {
			t.Errorf("%d passes reported %+v", w.passes, w.reports)
		}
	})
}

func TestFailuresBackOffToACapAndStarveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWorker(), time.Now()
		w.due = []api.Reason{first, second}
		w.act = func(reason api.Reason) error {
			if reason == first {
				return errBroken
			}
			w.due = w.due[:1]
			return nil
		}
		if status := w.run(t, time.Hour); status.Reason != first || status.LastError != errBroken.Error() {
			t.Errorf("the status is %+v", status)
		}
		if got := w.acted[second]; len(got) != 1 || !got[0].Equal(start) {
			t.Errorf("the later action ran at %v", got)
		}
		pauses := gaps(w.acted[first])
		if !slices.IsSorted(pauses[:8]) || pauses[0] < actionBackoff.First || slices.Max(pauses) < actionBackoff.Longest || slices.Max(pauses) > actionBackoff.Longest+longestWait {
			t.Errorf("the pauses were %v", pauses)
		}
	})
}

func TestActionWithoutEffectDoesNotSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorker()
		w.due = []api.Reason{first, second}
		w.act = func(api.Reason) error {
			if w.passes > 10_000 {
				t.Fatal("the loop spins")
			}
			return nil
		}
		w.run(t, time.Hour)
		for _, reason := range []api.Reason{first, second} {
			if tries := len(w.acted[reason]); tries == 0 || tries > 100 {
				t.Errorf("%s ran %d times in an hour", reason, tries)
			}
		}
	})
}

func TestPostponedActionIsASteadyWaitAndNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWorker(), time.Now()
		w.due = []api.Reason{first}
		w.act = func(api.Reason) error { return api.Wait(LockHeld, "It is b's turn.") }
		if status := w.run(t, time.Hour); status.Reason != LockHeld || status.LastError != "" || !status.Since.Equal(start) || len(w.reports) != 2 {
			t.Errorf("reported %+v", w.reports)
		}
		if pauses := gaps(w.acted[first]); slices.Min(pauses) < postponement || slices.Max(pauses) > longestWait {
			t.Errorf("the pauses were from %s to %s", slices.Min(pauses), slices.Max(pauses))
		}
	})
}

func TestApplyEndsTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorker()
		w.due, w.applied = []api.Reason{first}, time.Now().Add(20*time.Minute)
		w.act = func(api.Reason) error {
			if w.ConfigRead().IsZero() {
				return errBroken
			}
			w.due = nil
			return nil
		}
		if status := w.run(t, 20*time.Minute+2*time.Second); status.Kind != api.KindConverged || status.LastError != "" || !status.ConfigRead.Equal(w.applied) {
			t.Errorf("the status is %+v", status)
		}
	})
}

func TestRequestEndsOnlyItsOwnActionsBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, asked := newWorker(), time.Now().Add(20*time.Minute)
		w.due, w.desk, w.act = []api.Reason{first, second}, deskIn(t.TempDir()), func(api.Reason) error { return errBroken }
		time.AfterFunc(time.Until(asked), func() { w.desk.Submit(t.Context(), aReset, Admission{Check: succeed, Action: first}) })
		w.run(t, 20*time.Minute+time.Second)
		for reason, want := range map[api.Reason]bool{first: true, second: false} {
			if got := slices.ContainsFunc(w.acted[reason], asked.Equal); got != want {
				t.Errorf("%s was tried again at once: %t", reason, got)
			}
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
		"two that are postponed in turn":  {refusal: 2 * postponement, second: api.Wait(LockHeld, "It is b's turn.")},
		"beside one that changes nothing": {look: postponement / 2, refusal: postponement},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, start := newWorker(), time.Now()
				w.look = tt.look
				w.due = []api.Reason{first, second, last}
				w.act = func(reason api.Reason) error {
					switch reason {
					case first:
						<-time.After(tt.refusal)
						return api.Wait(ClusterUnreachable, "b does not answer.")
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
