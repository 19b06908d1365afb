package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	// ourName names the Lease, the record and its access rules.
	ourName = "kairos-kubeadm"
	// LeaseDuration is how long a holder may stay silent.
	LeaseDuration = 60 * time.Second
)

// ErrLeaseLost is the cause with which a holder's context ends when its turn has passed, or may have.
var ErrLeaseLost = errors.New("lost the Lease")

// RenewalLimit is how long a holder works on without a renewal. The rest of the Lease's duration is for stopping.
func RenewalLimit(duration time.Duration) time.Duration { return duration - duration/5 }

// HeldError says that another node has the lock.
type HeldError struct{ Holder string }

func (e *HeldError) Error() string { return e.Holder + " holds the lock" }

// Lock is the Lease under which control planes change, one at a time. Expiry is
// timed on this machine, since clocks in the field disagree: keep one Lock and
// try it repeatedly.
type Lock struct {
	// Duration is LeaseDuration unless a test shortens it.
	Duration time.Duration
	// Name is empty for that Lease. Work that restarts nothing takes turns under another.
	Name string

	seenVersion string
	seenAt      time.Time
	outlasts    atomic.Bool
}

func (l *Lock) name() string { return cmp.Or(l.Name, ourName) }

// Try takes the lock for holder, or returns a HeldError. It is renewed until
// release is called. The returned context ends with ErrLeaseLost once the Lease
// has passed on, or has gone without a renewal for RenewalLimit.
func (l *Lock) Try(ctx context.Context, c *Client, holder string) (held context.Context, release func(), err error) {
	asked := time.Now()
	taken, takenOver, err := l.take(ctx, c, holder)
	if err != nil {
		return nil, nil, err
	}
	l.outlasts.Store(false)
	held, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		l.keep(held, c, taken, asked, cancel)
	}()
	if takenOver {
		// A former holder that outlasts outages, or runs an earlier release, learns only at its next renewal that it must stop.
		select {
		case <-held.Done():
		case <-time.After(l.Duration / 5):
		}
	}
	return held, func() {
		cancel(nil)
		<-done
		// If this fails, the Lease expires.
		_ = l.renew(context.WithoutCancel(ctx), c, taken, "")
	}, nil
}

// OutlastOutages lifts RenewalLimit for the present turn. It is for a holder without which there
// is no API: its own restarts keep it from renewing, and keep all others from taking over.
func (l *Lock) OutlastOutages() { l.outlasts.Store(true) }

// keep renews the Lease until ctx ends. The limit counts from before each request, so it ends before anyone sees the Lease expire.
func (l *Lock) keep(ctx context.Context, c *Client, taken coordinationv1.LeaseSpec, asked time.Time, lose context.CancelCauseFunc) {
	limit := RenewalLimit(l.Duration)
	// On a timer of its own, since a request may hang.
	overdue := time.AfterFunc(limit-time.Since(asked), func() {
		if !l.outlasts.Load() {
			lose(fmt.Errorf("%w: it could not be renewed for %s", ErrLeaseLost, limit))
		}
	})
	defer overdue.Stop()
	ticker := time.NewTicker(l.Duration / 10)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		asked = time.Now()
		if err := l.renew(ctx, c, taken, ptr.Deref(taken.HolderIdentity, "")); err == nil {
			overdue.Reset(limit - time.Since(asked))
		} else if errors.Is(err, ErrLeaseLost) {
			lose(err)
		}
	}
}

// Free is nil if holder could take the lock now. It writes nothing.
func (l *Lock) Free(ctx context.Context, c *Client, holder string) error {
	_, err := l.readFree(ctx, c, holder)
	return err
}

// readFree returns the Lease unless another node holds it. One that does not exist yet has no name.
func (l *Lock) readFree(ctx context.Context, c *Client, holder string) (coordinationv1.Lease, error) {
	lease, err := Get[coordinationv1.Lease](ctx, c, leases+"/"+l.name())
	if other := ptr.Deref(lease.Spec.HolderIdentity, ""); other != "" && other != holder {
		if lease.ResourceVersion != l.seenVersion {
			l.seenVersion, l.seenAt = lease.ResourceVersion, time.Now()
		}
		if time.Since(l.seenAt) < l.Duration {
			return lease, &HeldError{other}
		}
	}
	return lease, ignore(err, http.StatusNotFound)
}

func (l *Lock) take(ctx context.Context, c *Client, holder string) (taken coordinationv1.LeaseSpec, takenOver bool, err error) {
	lease, err := l.readFree(ctx, c, holder)
	if err != nil {
		return taken, false, err
	}
	previous := ptr.Deref(lease.Spec.HolderIdentity, "")
	method, path := http.MethodPut, leases+"/"+l.name()
	if lease.Name == "" {
		method, path, lease.Name = http.MethodPost, leases, l.name()
	}
	lease.Spec.AcquireTime = new(metav1.NowMicro())
	lease, err = write(ctx, c, method, path, l.stamped(lease, holder))
	if Is(err, http.StatusConflict) {
		return taken, false, &HeldError{"another node"}
	}
	return lease.Spec, previous != "" && previous != holder, err
}

// renew passes the Lease to next, who is its holder again or nobody, if the turn that began with taken still lasts.
func (l *Lock) renew(ctx context.Context, c *Client, taken coordinationv1.LeaseSpec, next string) error {
	lease, err := Get[coordinationv1.Lease](ctx, c, leases+"/"+l.name())
	switch holder := ptr.Deref(lease.Spec.HolderIdentity, ""); {
	case Is(err, http.StatusNotFound):
		return fmt.Errorf("%w: it was deleted", ErrLeaseLost)
	case err != nil:
		return err
	case holder == "":
		return fmt.Errorf("%w: it was released by someone else", ErrLeaseLost)
	case holder != ptr.Deref(taken.HolderIdentity, "") || !lease.Spec.AcquireTime.Equal(taken.AcquireTime):
		return fmt.Errorf("%w: %w", ErrLeaseLost, &HeldError{holder})
	}
	_, err = write(ctx, c, http.MethodPut, leases+"/"+l.name(), l.stamped(lease, next))
	return err
}

func (l *Lock) stamped(lease coordinationv1.Lease, holder string) coordinationv1.Lease {
	lease.Spec.HolderIdentity = &holder
	lease.Spec.RenewTime = new(metav1.NowMicro())
	lease.Spec.LeaseDurationSeconds = new(max(1, int32(l.Duration.Seconds())))
	return lease
}
