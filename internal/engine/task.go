package engine

import (
	"context"
	"errors"

	"kairos-kubeadm/internal/store"
)

// Task is work whose failure must not keep a node from converging, and which may go on beside the loop.
// How it went is in a note, so that `plan` sees it too.
type Task struct {
	Note    store.Note[Tries]
	Backoff Backoff
	// Goal changes when the cause of a failure may have been removed.
	Goal string
}

// Work is how a task is going.
type Work struct {
	Tries
	Running, Paused bool
}

// MayStart reports whether it is time for an attempt, if one is wanted.
func (w Work) MayStart() bool { return !w.Running && !w.Paused }

// Look only reads.
func (t Task) Look() Work {
	// First, so that an attempt that ends in between is not taken for one that never ran.
	running := t.Note.Claimed()
	tries, _ := t.Note.Read() // Without a note, the next attempt is due.
	return Work{tries, running, t.Backoff.Pauses(tries, t.Goal)}
}

// ErrNoAttempt is for work to return when it has found nothing to do, and has neither failed nor succeeded.
var ErrNoAttempt = errors.New("there was no attempt")

// Start runs work in the background, and sends its error once that is noted. It fails if the task is running.
func (t Task) Start(ctx context.Context, work func(context.Context) error) (done <-chan error, err error) {
	release, err := t.Note.Claim(ctx)
	if err != nil {
		return nil, err
	}
	outcome := make(chan error, 1)
	go func() {
		err := work(ctx)
		if ctx.Err() == nil && !errors.Is(err, ErrNoAttempt) {
			tries, _ := t.Note.Read()
			err = errors.Join(err, t.Note.Write(tries.Then(t.Goal, err)))
		}
		release()
		outcome <- err
	}()
	return outcome, nil
}
