package state

import "time"

// trialPauses lie between the trials of settings that failed for a reason which may pass. Each trial may take a
// component down, so there are few.
var trialPauses = []time.Duration{time.Minute, 15 * time.Minute}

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
	if r.Trials, r.Retry = trials, (time.Time{}); trials <= len(trialPauses) {
		r.Retry = now.Add(trialPauses[max(trials-1, 0)]).Truncate(time.Second)
	}
}

// Holds reports whether the settings may not be tried now. It is safe on nil.
func (r *Rejection) Holds(now time.Time) bool {
	if r == nil {
		return false
	}
	// A longer wait means that the clock has been set back.
	wait := r.Retry.Sub(now)
	return r.Retry.IsZero() || wait > 0 && wait <= trialPauses[len(trialPauses)-1]
}
