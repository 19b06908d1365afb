package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/store"
)

const (
	// keptOutcomes is how many requests that have ended are remembered, for a command that has lost its connection.
	keptOutcomes = 16
	// mostOpen is how many more may be open at once.
	mostOpen = 16
	// consentLimit is the age up to which a later run of the service takes a request up. Nobody expects an older one any more.
	consentLimit = 15 * time.Minute
)

// Desk takes the requests of commands. One that is admitted is stored, and waits there for the plan to take it up,
// so it needs neither the terminal that it came from nor this run of the service. A reboot forgets it.
type Desk struct {
	note store.Note[[]*Request]
	wake chan struct{}

	// mu is a channel because it is held across a write, and simulated time stands still behind a sync.Mutex.
	mu       chan struct{}
	requests []*Request
	// admitted are the actions of the requests that the loop has not seen yet.
	admitted []api.Reason
}

// OpenDesk reads the requests of this boot.
func OpenDesk(note store.Note[[]*Request]) *Desk {
	d := &Desk{note: note, wake: make(chan struct{}, 1), mu: make(chan struct{}, 1)}
	d.requests, _ = note.Read() // Without a note there are none.
	for _, r := range d.requests {
		r.init(d)
		if r.Outcome == nil && time.Since(r.Admitted).Abs() > consentLimit {
			r.Outcome, r.Staged = &api.Outcome{Error: "the service was stopped for too long; see `kairos-kubeadm status`, and run the command again"}, nil
		}
		if r.Outcome != nil {
			r.tellOutcome()
		}
	}
	return d
}

// Pending is the oldest admitted request of a command that has not ended, or nil.
func (d *Desk) Pending(command api.Command) *Request {
	defer d.lock()()
	if i := slices.IndexFunc(d.requests, func(r *Request) bool { return r.Command == command && r.pending() }); i >= 0 {
		return d.requests[i]
	}
	return nil
}

// Admission is how the requests of one command get in.
type Admission struct {
	// Check runs beside the loop. It may refuse the request, ask for consent, and end one that leaves nothing to plan.
	Check func(context.Context, *Request) error
	// Action takes the request up. It starts without the back-off that earlier requests have left it.
	Action api.Reason
	// Interrupt, if set, stops what the service is doing once the request is admitted. Only one such request is open at a time.
	Interrupt func()
}

// Submit takes a request, or finds the one with its ID.
func (d *Desk) Submit(ctx context.Context, submitted api.Request, admission Admission) *Request {
	defer d.lock()()
	if i := slices.IndexFunc(d.requests, func(r *Request) bool { return r.ID == submitted.ID }); i >= 0 {
		return d.requests[i]
	}
	r := &Request{Request: submitted, Alone: admission.Interrupt != nil}
	if r.Alone && slices.ContainsFunc(d.requests, func(other *Request) bool { return other.Alone && other.Outcome == nil }) {
		admission.Check = func(context.Context, *Request) error {
			return errors.New("a reset or a restore is being begun already, or waits for an answer on another terminal; try again when that has ended")
		}
	}
	var refusal error
	if d.forgetOld(); submitted.Resumed {
		refusal = errors.New("the connection was lost, and the node knows nothing of the request: it has not arrived, or the node has rebooted; see `kairos-kubeadm status`")
	} else if len(d.requests) >= keptOutcomes+mostOpen {
		refusal = errors.New("too many commands wait on this node; try again when one has ended")
	}
	if r.init(d); refusal != nil {
		r.result.Forgotten = submitted.Resumed
		r.end(refusal)
		r.tellOutcome()
		return r
	}
	d.requests = append(d.requests, r)
	go d.admit(ctx, r, admission)
	return r
}

func (d *Desk) admit(ctx context.Context, r *Request, admission Admission) {
	checking, stop := r.within(ctx)
	defer stop()
	err := admission.Check(checking, r)
	defer d.lock()()
	if err = cmp.Or(err, checking.Err()); err == nil && !r.settled {
		r.Admitted = time.Now()
		err = d.save()
	}
	switch {
	case ctx.Err() != nil:
		// The command submits it again to the next run of the service.
		return
	case err != nil || r.settled:
		r.end(err)
		r.tellOutcome()
	case admission.Interrupt != nil:
		admission.Interrupt()
	}
	d.admitted = append(d.admitted, admission.Action)
	d.wakeLoop()
}

func (d *Desk) wakeLoop() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *Desk) forgetOld() {
	surplus := len(d.requests) - keptOutcomes
	d.requests = slices.DeleteFunc(d.requests, func(r *Request) bool {
		if !r.told {
			return false
		}
		surplus--
		return surplus >= 0
	})
}

// save leaves out the key to a backup, which never touches a disk.
func (d *Desk) save() error {
	d.forgetOld()
	var stored []*Request
	for _, r := range d.requests {
		if !r.Admitted.IsZero() {
			stored = append(stored, &Request{Request: r.WithoutSecrets(), Alone: r.Alone, Admitted: r.Admitted, Staged: r.Staged, Outcome: r.Outcome})
		}
	}
	return d.note.Write(stored)
}

func (d *Desk) takeAdmitted() (actions []api.Reason) {
	defer d.lock()()
	actions, d.admitted = d.admitted, nil
	return actions
}

func (d *Desk) tellOutcomes() {
	defer d.lock()()
	for _, r := range d.requests {
		if r.Outcome != nil {
			r.tellOutcome()
		}
	}
}

func (d *Desk) lock() (unlock func()) {
	d.mu <- struct{}{}
	return func() { <-d.mu }
}
