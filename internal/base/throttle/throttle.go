// Package throttle repeats a request that a busy HTTP server has turned away.
// Such a server has done nothing with it, so even a write may be sent again.
package throttle

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/utils/retry"
)

const (
	shortestPause = time.Second
	longestGuess  = 8 * time.Second
)

type busyError struct {
	error
	// after is zero if the server has named no time.
	after time.Duration
}

func (e busyError) Unwrap() error { return e.error }

// Busy marks err as that of a server which asks to be tried later, in an answer with this header.
func Busy(err error, header http.Header) error { return busyError{err, retryAfter(header)} }

// IsBusy reports whether err has been through Busy.
func IsBusy(err error) bool { return errors.As(err, new(busyError)) }

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	// A date is by the server's clock, which may be far from an offline site's.
	at, err := http.ParseTime(value)
	now, nowErr := http.ParseTime(header.Get("Date"))
	if err != nil || nowErr != nil {
		return 0
	}
	return max(at.Sub(now), 0)
}

// Repeat calls try again while its error is from Busy, and never sooner than the server has asked.
// It returns the last result at once if the pause would outlast patience or ctx.
func Repeat[T any](ctx context.Context, patience time.Duration, try func() (T, error)) (T, error) {
	end := time.Now().Add(patience)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(end) {
		end = deadline
	}
	for refusals := 1; ; refusals++ {
		result, err := try()
		busy, again := errors.AsType[busyError](err)
		pause := cmp.Or(busy.after, retry.Backoff(refusals, shortestPause, longestGuess))
		if !again || pause >= time.Until(end) {
			return result, err
		}
		if !delay.For(ctx, pause) {
			return result, err
		}
	}
}
