package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
)

// turnLimit is how long a request waits for its turn.
const turnLimit = 5 * time.Minute

// Request is a command's, at the desk.
type Request struct {
	api.Request
	Alone    bool
	Admitted time.Time
	// Staged is what its check has made ready for its action.
	Staged json.RawMessage `json:",omitempty"`
	// Outcome is nil until it has ended.
	Outcome *api.Outcome

	desk *Desk
	// result becomes the outcome. settled says that the check has left nothing to plan.
	result                 api.Outcome
	settled, running, told bool
	events                 []api.Event
	// news is closed, and replaced, with each event.
	news     chan struct{}
	answers  chan bool
	canceled context.Context
	cancel   context.CancelFunc
	waitsFor string
	rest     func(context.Context) error
}

func (r *Request) init(d *Desk) {
	r.desk, r.news, r.answers = d, make(chan struct{}), make(chan bool, 1)
	r.canceled, r.cancel = context.WithCancel(context.Background())
}

func (r *Request) pending() bool { return !r.Admitted.IsZero() && r.Outcome == nil && !r.running }

func (r *Request) locked(do func()) {
	defer r.desk.lock()()
	do()
}

// within is ctx until the command cancels the request.
func (r *Request) within(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(r.canceled, cancel)
	return ctx, func() { stop(); cancel() }
}

func (r *Request) tell(event api.Event) {
	r.events = append(r.events, event)
	close(r.news)
	r.news = make(chan struct{})
}

func (r *Request) end(err error) {
	outcome := r.result
	if err != nil {
		outcome.Error = api.Redact(err.Error())
	}
	r.Identity, r.CloudConfig, r.Secrets, r.Rotation = "", "", nil, nil
	if r.Outcome, r.Staged = &outcome, nil; !r.Admitted.IsZero() {
		// If this fails, the next run of the service finds the work done.
		_ = r.desk.save()
	}
}

func (r *Request) tellOutcome() {
	if !r.told {
		r.told = true
		r.tell(api.Event{Outcome: r.Outcome})
	}
}

// Say shows a line on the command's terminal, if that is still there.
func (r *Request) Say(format string, args ...any) {
	r.locked(func() { r.tell(api.Event{Say: api.Redact(fmt.Sprintf(format, args...))}) })
}

// Confirm reports whether the operator consents to a consequence. One who has gone does not.
func (r *Request) Confirm(ctx context.Context, consequence string) bool {
	if r.Yes {
		return true
	}
	r.locked(func() { r.tell(api.Event{Ask: consequence}) })
	select {
	case yes := <-r.answers:
		return yes
	case <-ctx.Done():
		return false
	}
}

// Result sets what the command is told at the end, also after an error.
func (r *Request) Result(result api.Outcome) { r.locked(func() { r.result = result }) }

// Stage keeps what a check has made ready, as Staged.
func (r *Request) Stage(value any) error {
	staged, err := json.Marshal(value)
	r.locked(func() { r.Staged = staged })
	return err
}

// GoesOn reports whether an action that was given ctx has been cut short only because the service stops, and will run again.
func (r *Request) GoesOn(ctx context.Context) bool {
	return ctx.Err() != nil && r.canceled.Err() == nil
}

// Settle is for a check that has left nothing to plan.
func (r *Request) Settle() { r.locked(func() { r.settled = true }) }

// MayWait reports whether the request has time left to wait for its turn.
func (r *Request) MayWait() bool { return time.Since(r.Admitted) < turnLimit }

// Continue is for an action whose last part, which then ends the request, must not hold up the loop.
func (r *Request) Continue(rest func(context.Context) error) { r.rest = rest }

// Carry is a request's action. An error ends the request and is the command's to report, unless it is
// a wait for one of patient, or the service is stopping. Then the plan takes the request up again.
func (r *Request) Carry(ctx context.Context, work func(context.Context) error, patient ...api.Reason) (err error) {
	var taken bool
	if r.locked(func() { taken = r.pending(); r.running = r.running || taken }); !taken {
		return nil
	}
	working, stop := r.within(ctx)
	r.rest = nil
	if err = work(working); err == nil && r.rest != nil {
		go func() {
			defer stop()
			_ = r.settle(ctx, working, r.rest(working), nil)
			r.desk.wakeLoop()
		}()
		return nil
	}
	defer stop()
	return r.settle(ctx, working, err, patient)
}

func (r *Request) settle(ctx, working context.Context, err error, patient []api.Reason) error {
	r.locked(func() {
		r.running = false
		wait, _ := errors.AsType[*api.Decision](err)
		switch waits := wait != nil && slices.Contains(patient, wait.Reason) && working.Err() == nil; {
		case err != nil && r.GoesOn(ctx):
		case waits && !r.MayWait():
			r.end(fmt.Errorf("after %s: %w", turnLimit, err))
			err = nil
		case waits && wait.Message != r.waitsFor:
			r.waitsFor = wait.Message
			r.tell(api.Event{Say: wait.Message})
		case !waits:
			r.end(err)
			err = nil
		}
	})
	return err
}

// Event implements api.Session.
func (r *Request) Event(ctx context.Context, nth int) (event api.Event, err error) {
	for {
		var news chan struct{}
		r.locked(func() {
			if news = r.news; nth < len(r.events) {
				event, news = r.events[nth], nil
			}
		})
		if news == nil {
			return event, nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return event, ctx.Err()
		}
	}
}

// Answer implements api.Session.
func (r *Request) Answer(yes bool) {
	select {
	case r.answers <- yes:
	default:
	}
}

// Cancel implements api.Session.
func (r *Request) Cancel() {
	r.cancel()
	r.locked(func() {
		if r.pending() {
			r.end(context.Canceled)
			r.tellOutcome()
		}
	})
}
