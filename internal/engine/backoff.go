package engine

import (
	"cmp"
	"errors"
	"time"

	"kairos-kubeadm/internal/api"
)

// Backoff spaces out the attempts at something that keeps failing.
type Backoff struct {
	First, Longest time.Duration
	// Factor is two unless it is set.
	Factor time.Duration
}

// After is the pause after a number of failures in a row.
func (b Backoff) After(failures int) time.Duration {
	pause := b.First
	for ; failures > 1 && pause < b.Longest; failures-- {
		pause *= cmp.Or(b.Factor, 2)
	}
	return min(pause, b.Longest)
}

// Tries is how the attempts at something have gone.
type Tries struct {
	// Goal is what they were for. Those at another goal say nothing of this one.
	Goal string
	// Failures counts those in a row. At and Error are the last attempt's, and Reason too if its error was a decision.
	Failures int
	At       time.Time
	Error    string
	Reason   api.Reason
}

// Then returns the tries after another, which has just ended in err.
func (t Tries) Then(goal string, err error) Tries {
	next := Tries{Goal: goal, At: time.Now()}
	if err == nil {
		return next
	}
	if next.Error, next.Failures = api.Redact(err.Error()), 1; t.Goal == goal {
		next.Failures += t.Failures
	}
	if decision, decided := errors.AsType[*api.Decision](err); decided {
		next.Reason = decision.Reason
	}
	return next
}

// Within reports whether the last attempt was at goal, and less than limit ago. A clock that was set back ends that.
func (t Tries) Within(goal string, limit time.Duration) bool {
	since := time.Since(t.At)
	return t.Goal == goal && since >= 0 && since < limit
}

// Pauses reports whether it is too soon for another attempt at goal.
func (b Backoff) Pauses(t Tries, goal string) bool {
	return t.Failures > 0 && t.Within(goal, b.After(t.Failures))
}
