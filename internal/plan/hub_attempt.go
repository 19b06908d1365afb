package plan

import (
	"errors"
	"time"

	"kairos-kubeadm/internal/driver/hub"
	"kairos-kubeadm/utils/retry"
)

const (
	firstPause   = 10 * time.Second
	longestPause = 10 * time.Minute
	// checkInterval is how often a registered cluster looks for entries that were lost or altered.
	checkInterval = time.Hour
)

// Attempt is how the service's last talk with the hub went.
type Attempt struct {
	// Goal is what it was for. An attempt at another goal says nothing of this one.
	Goal  string    `json:"goal"`
	At    time.Time `json:"at"`
	Error string    `json:"error,omitempty"`
	Taken bool      `json:"taken,omitempty"`
	// Failures counts those in a row.
	Failures int `json:"failures,omitempty"`
}

// Next is the attempt after a, which ended in err.
func (a Attempt) Next(goal string, now time.Time, err error) Attempt {
	next := Attempt{Goal: goal, At: now}
	if err == nil {
		return next
	}
	_, next.Taken = errors.AsType[*hub.TakenError](err)
	if next.Error, next.Failures = err.Error(), 1; a.Goal == goal {
		next.Failures += a.Failures
	}
	return next
}

// Work is what a means for goal. A clock that was set back makes the next attempt due.
func (a Attempt) Work(goal string, now time.Time) HubWork {
	if a.Goal != goal {
		return HubWork{}
	}
	within := func(limit time.Duration) bool { return !now.Before(a.At) && now.Sub(a.At) < limit }
	return HubWork{
		Error: a.Error, Taken: a.Taken,
		Paused:  a.Failures > 0 && within(retry.Backoff(a.Failures, firstPause, longestPause)),
		Checked: a.Failures == 0 && within(checkInterval),
	}
}
