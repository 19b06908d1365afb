package engine

import (
	"fmt"
	"math"
	"time"

	"kairos-kubeadm/internal/api"
)

// Forever is the Patience for a failure that nobody at this node can mend.
const Forever time.Duration = math.MaxInt64

// Verdict is a concern's word on one subject.
type Verdict struct {
	api.Condition
	// A failure blocks the node, under the condition's Reason, once it has lasted for Patience. Until then it may clear
	// by itself, and the node waits under Wait. With no Wait, it only counts as degraded until then.
	Patience time.Duration
	Wait     api.Reason
	// Noted also puts one that is not good among the notes, which `plan` prints.
	Noted bool
}

// Good is the verdict on what works.
func Good(name api.Subject, format string, args ...any) Verdict {
	return Found(name, api.Good, "", format, args...)
}

// Found is any verdict, with its cause. That may quote what other nodes have written.
func Found(name api.Subject, health api.Health, reason api.Reason, format string, args ...any) Verdict {
	return Verdict{Condition: api.Condition{Name: name, Health: health, Reason: reason, Cause: api.Printable(fmt.Sprintf(format, args...))}}
}

// Mend adds the remedy.
func (v Verdict) Mend(format string, args ...any) Verdict {
	v.Remedy = fmt.Sprintf(format, args...)
	return v
}

// Waiting sets Wait and Patience.
func (v Verdict) Waiting(reason api.Reason, patience time.Duration) Verdict {
	v.Wait, v.Patience = reason, patience
	return v
}

// Note sets Noted.
func (v Verdict) Note() Verdict {
	v.Noted = true
	return v
}

// Past is what tells a lasting failure from a passing one. It comes from the stored status, so that every look at a node agrees.
type Past struct {
	// Conditions are those that the node has last reported.
	Conditions api.Conditions
	// ConfigRead renews the patience, since `apply` may have brought the cure.
	Now, ConfigRead time.Time
	// Uptime, if known, keeps a clock that is set forward after a boot from using the patience up.
	Uptime time.Duration
}

// record adds a verdict's condition and, for a failure, the decision that keeps the node from being converged.
// A concern that may not decide leaves that to the one that holds it up.
func (p *Plan) record(v Verdict, past Past, mayDecide bool) {
	if v.Health != api.Good {
		v.Since = past.Now.Truncate(time.Second)
		if before := past.Conditions.Of(v.Name); before.Reason == v.Reason && !before.Since.After(past.Now) {
			v.Since = before.Since
		}
	}
	lasted := past.Now.Sub(v.Since)
	if sinceRead := past.Now.Sub(past.ConfigRead); sinceRead >= 0 {
		lasted = min(lasted, sinceRead)
	}
	if past.Uptime > 0 {
		lasted = min(lasted, past.Uptime)
	}
	var decision *api.Decision
	switch {
	case v.Health != api.Failing:
	case lasted >= v.Patience:
		decision = api.Blocked(v.Reason, "%s", v.Text())
	case v.Wait != "":
		decision = api.Wait(v.Wait, "%s", v.Text())
	default:
		v.Health = api.Degraded
	}
	if decision != nil && mayDecide && !p.Status.Has(decision.Reason) {
		p.Add(decision)
	}
	if v.Noted && v.Health != api.Good && mayDecide {
		p.Note("%s", v.Text())
	}
	p.Status.Conditions = append(p.Status.Conditions, v.Condition)
	p.Status.Health = p.Status.Conditions.Worst()
}
