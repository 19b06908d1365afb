package engine

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/store"
)

func TestTaskBacksOffUntilItsGoalChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task := Task{
			Note:    store.Note[Tries]{Disk: linux.Disk, Path: filepath.Join(t.TempDir(), "task.json")},
			Backoff: Backoff{First: time.Second, Longest: 10 * time.Second, Factor: 3}, Goal: "one",
		}
		attempt := func(outcome error) (pause time.Duration) {
			done, err := task.Start(t.Context(), func(context.Context) error {
				if task.Look().MayStart() {
					t.Error("a second attempt may start beside the first")
				}
				return outcome
			})
			if err != nil || !errors.Is(<-done, outcome) {
				t.Fatalf("the attempt did not end with %v (%v)", outcome, err)
			}
			for ; !task.Look().MayStart(); pause += time.Second {
				time.Sleep(time.Second)
			}
			return pause / time.Second
		}
		failed := errors.New("failed")
		pauses := []time.Duration{attempt(failed), attempt(failed), attempt(ErrNoAttempt), attempt(failed), attempt(failed)}
		task.Goal = "two"
		pauses = append(pauses, attempt(failed), attempt(nil), attempt(failed))
		if want := []time.Duration{1, 3, 0, 9, 10, 1, 0, 1}; !slices.Equal(pauses, want) {
			t.Errorf("paused for %d seconds, want %d", pauses, want)
		}
	})
}

func TestClockThatWasSetBackEndsAPause(t *testing.T) {
	if (Backoff{First: time.Minute, Longest: time.Minute}).Pauses(Tries{Failures: 1, At: time.Now().Add(time.Hour)}, "") {
		t.Error("an attempt in the future holds the next one up")
	}
}
