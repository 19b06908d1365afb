package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/delay"
)

// LeaseDuration is how long the holder of a turn may stay silent.
const LeaseDuration = 60 * time.Second

// renewalLimit is how long it works on without a renewal. The rest of the Lease's duration is for stopping.
const renewalLimit = LeaseDuration - LeaseDuration/5

// Waits.
const (
	LockHeld           api.Reason = "LockHeld"
	ClusterUnreachable api.Reason = "ClusterUnreachable"
)

// ErrLeaseLost is the cause with which a holder's context ends when its turn has passed, or may have.
var ErrLeaseLost = errors.New("lost the Lease")

// Leases are those of kube-system.
type Leases interface {
	// Lease returns one with only its name if there is none.
	Lease(ctx context.Context, name string) (coordinationv1.Lease, error)
	// PutLease stores what Lease has returned. raced says that another has written in between.
	PutLease(ctx context.Context, lease coordinationv1.Lease) (stored coordinationv1.Lease, raced bool, err error)
}

// Turns has the control planes do one kind of work one at a time, under a Lease. Expiry is
// timed on this machine, since clocks in the field disagree: keep one Turns and try it repeatedly.
type Turns struct {
	Lease string
	// Rule begins the sentence that says whose turn it is.
	Rule string

	seenVersion string
	seenAt      time.Time
}

// Guard is nil if the cluster is fit for a turn. indispensable says that it has no API without this control plane,
// whose own restarts then keep it from renewing, and keep all others from taking over.
type Guard func(context.Context) (indispensable bool, err error)

// Take runs work in holder's turn, if guard allows it. Otherwise it returns why not, as a decision or a LeaseError.
// work's context ends once the Lease has passed on, or has gone too long without a renewal.
func (t *Turns) Take(ctx context.Context, leases Leases, holder string, guard Guard, work func(context.Context) error) error {
	// A holder's own restarts look like ill health, so name the holder first.
	if _, err := t.readFree(ctx, leases, holder); err != nil {
		return err
	}
	// Checked before, so that waiting writes nothing.
	if _, err := guard(ctx); err != nil {
		return err
	}
	own, err := t.acquire(ctx, leases, holder)
	if err != nil {
		return err
	}
	held, release := own.keep(ctx)
	defer release()
	// And after, because an expired Lease does not prove that its holder has stopped.
	indispensable, err := guard(held)
	if err != nil {
		return err
	}
	own.outlasts.Store(indispensable)
	err = work(held)
	if cause := context.Cause(held); err != nil && errors.Is(cause, ErrLeaseLost) && !errors.Is(err, cause) {
		return fmt.Errorf("%w (%w)", cause, err)
	}
	return err
}

func (t *Turns) heldBy(holder string) error {
	return api.Wait(LockHeld, "%s, and it is %s's turn.", t.Rule, holder)
}

// LeaseError says that the Lease could not be read or written, so that no work has begun.
type LeaseError struct{ error }

func holderOf(lease coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// readFree returns the Lease unless another node holds it.
func (t *Turns) readFree(ctx context.Context, leases Leases, holder string) (coordinationv1.Lease, error) {
	lease, err := leases.Lease(ctx, t.Lease)
	if err != nil {
		return lease, LeaseError{err}
	}
	if other := holderOf(lease); other != "" && other != holder {
		if lease.ResourceVersion != t.seenVersion {
			t.seenVersion, t.seenAt = lease.ResourceVersion, time.Now()
		}
		if time.Since(t.seenAt) < LeaseDuration {
			return lease, t.heldBy(other)
		}
	}
	return lease, nil
}

func (t *Turns) acquire(ctx context.Context, leases Leases, holder string) (*turn, error) {
	own := &turn{leases: leases, asked: time.Now()}
	lease, err := t.readFree(ctx, leases, holder)
	if err != nil {
		return nil, err
	}
	own.takenOver = holderOf(lease) != "" && holderOf(lease) != holder
	lease.Spec.AcquireTime = new(metav1.NowMicro())
	var raced bool
	if own.taken, raced, err = leases.PutLease(ctx, stamped(lease, holder)); raced {
		return nil, t.heldBy("another node")
	} else if err != nil {
		return nil, LeaseError{err}
	}
	return own, nil
}

func stamped(lease coordinationv1.Lease, holder string) coordinationv1.Lease {
	lease.Spec.HolderIdentity = &holder
	lease.Spec.RenewTime = new(metav1.NowMicro())
	lease.Spec.LeaseDurationSeconds = new(int32(LeaseDuration.Seconds()))
	return lease
}

// turn is one that has been taken.
type turn struct {
	leases    Leases
	taken     coordinationv1.Lease
	asked     time.Time
	takenOver bool
	// outlasts lifts renewalLimit.
	outlasts atomic.Bool
}

// keep renews the Lease until release.
func (t *turn) keep(ctx context.Context) (held context.Context, release func()) {
	held, lose := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { t.renewUntilDone(held, lose) })
	if t.takenOver {
		// A former holder that outlasts outages, or runs an earlier release, learns only at its next renewal that it must stop.
		delay.For(held, LeaseDuration/5)
	}
	return held, func() {
		lose(nil)
		renewing.Wait()
		// If this fails, the Lease expires.
		_ = t.renew(context.WithoutCancel(ctx), "")
	}
}

// renewUntilDone counts the limit from before each request, so that it ends before anyone sees the Lease expire.
func (t *turn) renewUntilDone(ctx context.Context, lose context.CancelCauseFunc) {
	// On a timer of its own, since a request may hang.
	overdue := time.AfterFunc(renewalLimit-time.Since(t.asked), func() {
		if !t.outlasts.Load() {
			lose(fmt.Errorf("%w: it could not be renewed for %s", ErrLeaseLost, renewalLimit))
		}
	})
	defer overdue.Stop()
	ticker := time.NewTicker(LeaseDuration / 10)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		asked := time.Now()
		if err := t.renew(ctx, holderOf(t.taken)); err == nil {
			overdue.Reset(renewalLimit - time.Since(asked))
		} else if errors.Is(err, ErrLeaseLost) {
			lose(err)
		}
	}
}

// renew passes the Lease to next, who is its holder again or nobody, if this turn still lasts.
func (t *turn) renew(ctx context.Context, next string) error {
	lease, err := t.leases.Lease(ctx, t.taken.Name)
	switch holder := holderOf(lease); {
	case err != nil:
		return err
	case lease.ResourceVersion == "":
		return fmt.Errorf("%w: it was deleted", ErrLeaseLost)
	case holder == "":
		return fmt.Errorf("%w: it was released by someone else", ErrLeaseLost)
	case holder != holderOf(t.taken) || !lease.Spec.AcquireTime.Equal(t.taken.Spec.AcquireTime):
		return fmt.Errorf("%w: %s holds the lock", ErrLeaseLost, holder)
	}
	_, _, err = t.leases.PutLease(ctx, stamped(lease, next))
	return err
}
