package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/tests/lab/image"
)

type fatalError struct{ error }

// Fatal marks an error that waiting longer cannot cure.
func Fatal(err error) error { return fatalError{err} }

// Poll calls check until it returns nil or a Fatal error, or the limit has passed.
func Poll(ctx context.Context, limit, interval time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for {
		err := check()
		if err == nil || errors.As(err, new(fatalError)) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("still after %s: %w", limit, err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(interval):
		}
	}
}

// Wait polls check every second. Meanwhile it logs each change of a node's
// status, and gives up if a node is Blocked for a reason outside its MayBlock.
func (l *Lab) Wait(ctx context.Context, what string, limit time.Duration, check func() error) error {
	return l.WaitEvery(ctx, what, limit, time.Second, check)
}

// WaitEvery is Wait with a chosen interval, for catching a short moment.
func (l *Lab) WaitEvery(ctx context.Context, what string, limit, interval time.Duration, check func() error) error {
	l.Logf("waiting until %s", what)
	err := Poll(ctx, limit*time.Duration(l.Patience), interval, func() error {
		if err := l.observe(ctx); err != nil {
			return Fatal(err)
		}
		return check()
	})
	if err != nil {
		return fmt.Errorf("waiting until %s: %w", what, err)
	}
	return nil
}

// statusPause is longer in a virtual machine, where emulation makes each look costly.
var statusPause = map[image.Hardware]time.Duration{image.Container: time.Second, image.VM: 15 * time.Second}

func (l *Lab) observe(ctx context.Context) error {
	if err := l.broken.Load(); err != nil {
		return *err
	}
	for _, n := range l.nodes {
		booted := n.Booted()
		if n.observed.Before(booted.From) {
			n.lastStatus = ""
		}
		if !n.On() || booted.Image.Bare || time.Since(n.observed) < statusPause[n.hardware.kind()] {
			continue
		}
		// Before the boot stage has started the service, status knows nothing of this boot.
		n.observed = time.Now()
		if n.lastStatus == "" {
			if _, err := n.StageTime(ctx, "boot.before"); err != nil {
				continue
			}
		}
		status, err := n.Status(ctx)
		text := status.String()
		if err != nil {
			text = "no status: " + err.Error()
		}
		if text != n.lastStatus {
			n.lastStatus = text
			l.Logf("%s: %s", n.Name, text)
		}
		if status.State == Blocked && !slices.Contains(n.MayBlock, status.Reason) {
			return fmt.Errorf("%s is unexpectedly %s", n.Name, status)
		}
	}
	return nil
}
