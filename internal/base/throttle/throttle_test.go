package throttle

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

var errRefused = errors.New("refused")

// askedAt lists when a server that always answers with err is asked, and last when Repeat gives up.
func askedAt(ctx context.Context, t *testing.T, err error) string {
	t.Helper()
	var times []time.Duration
	start := time.Now()
	if _, got := Repeat(ctx, 10*time.Second, func() (any, error) {
		times = append(times, time.Since(start))
		return nil, err
	}); !errors.Is(got, errRefused) {
		t.Errorf("got %v", got)
	}
	return fmt.Sprint(times, " ", time.Since(start))
}

func TestRetryAfterIsHonoured(t *testing.T) {
	const guessed = "[0s 1s 3s 7s] 7s"
	for retryAfter, want := range map[string]string{
		"4":                             "[0s 4s 8s] 8s",
		"Mon, 01 Jan 1990 00:00:06 GMT": "[0s 6s] 6s",
		"3600":                          "[0s] 0s",
		"Sun, 31 Dec 1989 00:00:00 GMT": guessed,
		"":                              guessed,
		"0":                             guessed,
		"-5":                            guessed,
		"soon":                          guessed,
	} {
		synctest.Test(t, func(t *testing.T) {
			header := http.Header{"Retry-After": {retryAfter}, "Date": {"Mon, 01 Jan 1990 00:00:00 GMT"}}
			if got := askedAt(t.Context(), t, Busy(errRefused, header)); got != want {
				t.Errorf("%q: got %s, want %s", retryAfter, got, want)
			}
		})
	}
}

func TestRepeatEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if got := askedAt(t.Context(), t, errRefused); got != "[0s] 0s" {
			t.Errorf("another error: %s", got)
		}
		bounded, stop := context.WithTimeout(t.Context(), 2*time.Second)
		defer stop()
		if got := askedAt(bounded, t, Busy(errRefused, nil)); got != "[0s 1s] 1s" {
			t.Errorf("a deadline: %s", got)
		}
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2*time.Second, cancel)
		if got := askedAt(cancelled, t, Busy(errRefused, nil)); got != "[0s 1s] 2s" {
			t.Errorf("cancelled: %s", got)
		}
	})
}
