// Package reconcile is the service's loop: observe, plan, act, report.
package reconcile

import (
	"context"
	"errors"
	"reflect"
	"runtime/debug"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
)

// Node is the machine that the loop looks after.
type Node interface {
	// ConfigRead is when the desired state was last written.
	ConfigRead() time.Time
	Observe(ctx context.Context) (domain.Desired, plan.Facts)
	// Act carries out a decision. It returns a *api.Decision if it cannot begin yet, and calls progress as it goes.
	Act(ctx context.Context, reason api.Reason, p plan.Plan, facts plan.Facts, progress func(message string)) error
}

// Pauses between passes.
const (
	shortestWait = 500 * time.Millisecond
	longestWait  = 15 * time.Second
	// Workers are many, so each looks at the cluster less than once a minute.
	settledWorker       = time.Minute
	settledControlPlane = 15 * time.Second
)

// Loop keeps one node converged.
type Loop struct {
	Node Node
	Log  logrus.FieldLogger
	// Report gets each status that differs from the one before.
	Report func(api.Status) error

	Jitter func(limit time.Duration) time.Duration

	attempts   attempts
	configRead time.Time
	lastError  string
	reported   api.Status
}

// Run makes passes until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	for ctx.Err() == nil {
		pause := l.Pass(ctx)
		if pause >= settledControlPlane {
			// The machines are small, and the runtime would keep a pass's memory for minutes.
			debug.FreeOSMemory()
		}
		l.sleep(ctx, pause)
	}
}

// Pass takes at most one action, and returns how long to pause before the next pass.
func (l *Loop) Pass(ctx context.Context) time.Duration {
	if read := l.Node.ConfigRead(); !read.Equal(l.configRead) {
		// The operator may have removed the cause of the failures.
		l.configRead, l.attempts, l.lastError = read, attempts{}, ""
	}
	desired, facts := l.Node.Observe(ctx)
	if ctx.Err() != nil {
		return 0
	}
	p := plan.Next(desired, facts)
	if len(p.Decisions) == 0 {
		l.attempts, l.lastError = attempts{}, ""
	}
	due, shown := l.attempts.choose(p.Decisions)
	report := func() {
		current := p
		current.Decisions = shown
		l.report(plan.StatusOf(current, facts))
	}
	report()
	if due < 0 {
		return l.pause(facts)
	}

	decision := p.Decisions[due]
	l.Log.WithField("action", decision.Reason).Debug("The action begins.")
	defer l.Log.WithField("action", "").Debug("The action has ended.")
	err := l.Node.Act(ctx, decision.Reason, p, facts, func(message string) {
		shown[due] = decision
		shown[due].Message = message
		report()
	})
	if _, postponed := errors.AsType[*api.Decision](err); err != nil && !postponed && ctx.Err() == nil {
		l.lastError = err.Error()
		l.Log.WithField("reason", decision.Reason).Error(l.lastError)
	}
	l.attempts.record(decision.Reason, err)
	return 0
}

func (l *Loop) report(s api.Status) {
	s.LastError, s.ConfigRead, s.Since = l.lastError, l.configRead, l.reported.Since
	if s.Kind != l.reported.Kind || s.Reason != l.reported.Reason {
		s.Since = time.Now().Truncate(time.Second)
	}
	if reflect.DeepEqual(s, l.reported) {
		return
	}
	if !reflect.DeepEqual(s.Decision, l.reported.Decision) {
		l.Log.WithFields(logrus.Fields{"state": s.Kind, "reason": s.Reason}).Info(s.Message)
		for _, detail := range s.Details {
			l.Log.Info(detail)
		}
	}
	if err := l.Report(s); err != nil {
		l.Log.WithError(err).Error("Cannot write the status.")
		return
	}
	// A copy, because progress changes the slice in place.
	s.Concerns = append([]api.Decision(nil), s.Concerns...)
	l.reported = s
}

// pause grows with the time spent waiting, so a short wait ends promptly and a long one costs little.
func (l *Loop) pause(facts plan.Facts) time.Duration {
	for _, concern := range l.reported.Concerns {
		if concern.Kind == api.KindWait || !facts.Joined() {
			return min(max(time.Since(l.reported.Since)/30, shortestWait), longestWait)
		}
	}
	settled := settledWorker
	if facts.Disk.ControlPlane == machine.Yes {
		settled = settledControlPlane
	}
	return settled + l.Jitter(settled/6)
}

// sleep ends early when `apply` writes a new desired state.
func (l *Loop) sleep(ctx context.Context, pause time.Duration) {
	end := time.Now().Add(pause)
	for time.Now().Before(end) && l.Node.ConfigRead().Equal(l.configRead) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(time.Until(end), time.Second)):
		}
	}
}
