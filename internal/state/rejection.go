package state

import (
	"time"

	"kairos-kubeadm/internal/engine"
)

// trialBackoff spaces out the trials of settings that failed for a reason which may pass. Each trial may take a
// component down, so there are few.
var trialBackoff = engine.Backoff{First: time.Minute, Longest: 15 * time.Minute, Factor: 15}

const furtherTrials = 2

// Rejection is a reconfiguration that was rolled back.
type Rejection struct {
	// File is the fingerprint of the cloud-config, if that had changed.
	File string `json:"file,omitempty"`
	// Outcome is the fingerprint of the settings that were tried.
	Outcome string `json:"outcome"`
	Error   string `json:"error"`
	// Trials counts those that have failed. Retry is when the next is due; zero if there is none.
	Trials int       `json:"trials,omitempty"`
	Retry  time.Time `json:"retry,omitzero"`
}

// Schedule notes how many trials have failed, and plans the next if one is left.
func (r *Rejection) Schedule(trials int, now time.Time) {
	if r.Trials, r.Retry = trials, (time.Time{}); trials <= furtherTrials {
		r.Retry = now.Add(trialBackoff.After(trials)).Truncate(time.Second)
	}
}

// Holds reports whether the settings may not be tried now. It is safe on nil.
func (r *Rejection) Holds(now time.Time) bool {
	if r == nil {
		return false
	}
	// A longer wait means that the clock has been set back.
	wait := r.Retry.Sub(now)
	return r.Retry.IsZero() || wait > 0 && wait <= trialBackoff.Longest
}
