package engine

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/internal/api"
)

// Pauses between the passes of a node that waits.
const (
	shortestWait = 500 * time.Millisecond
	longestWait  = 15 * time.Second
)

// Loop keeps one node converged: observe, decide, act, report.
type Loop struct {
	// Survey looks at the node. The plan's actions call progress as they go.
	Survey func(ctx context.Context, progress func(message string)) *Plan
	// ConfigRead is when the desired state was last written.
	ConfigRead func() time.Time
	// Report gets each status that differs from the one before.
	Report func(api.Status) error
	// Stirred, if set, is asked every second of a pause, and ends it.
	Stirred func() bool
	// BeforeRest, if set, is called before a long pause.
	BeforeRest func()
	Desk       *Desk
	Log        logrus.FieldLogger

	attempts   attempts
	configRead time.Time
	lastError  string
	reported   api.Status
}

// Run makes passes until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	for ctx.Err() == nil {
		pause := l.Pass(ctx)
		if pause >= longestWait && l.BeforeRest != nil {
			l.BeforeRest()
		}
		l.sleep(ctx, pause)
	}
}

// Pass takes at most one action, and returns how long to pause before the next pass.
func (l *Loop) Pass(ctx context.Context) time.Duration {
	if read := l.ConfigRead(); !read.Equal(l.configRead) {
		// The operator may have removed the cause of the failures.
		l.configRead, l.attempts, l.lastError = read, attempts{}, ""
	}
	for _, action := range l.Desk.takeAdmitted() {
		l.attempts.forget(action)
	}
	var progress func(message string)
	p := l.Survey(ctx, func(message string) { progress(message) })
	if ctx.Err() != nil {
		return 0
	}
	if len(p.Status.Concerns) == 0 {
		l.attempts, l.lastError = attempts{}, ""
	}
	due, shown := l.attempts.choose(p.Status.Concerns)
	l.report(p.Status, shown)
	// Only now, so that `status` right after a command shows what has come of it.
	if l.Desk.tellOutcomes(); due < 0 {
		return l.pause(p.Rest)
	}

	decision := p.Status.Concerns[due]
	progress = func(message string) {
		shown[due] = decision
		shown[due].Message = message
		l.report(p.Status, shown)
	}
	l.Log.WithField("action", decision.Reason).Debug("The action begins.")
	err := p.actions[decision.Reason](ctx)
	l.Log.WithField("action", "").Debug("The action has ended.")
	if _, postponed := errors.AsType[*api.Decision](err); err != nil && !postponed && ctx.Err() == nil {
		l.lastError = err.Error()
		l.Log.WithField("reason", decision.Reason).Error(l.lastError)
	}
	l.attempts.record(decision.Reason, err)
	return 0
}

func (l *Loop) report(s api.Status, concerns []api.Decision) {
	// A copy, because progress changes the slice in place.
	s = s.Headed(slices.Clone(concerns))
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
	for _, now := range s.Conditions {
		if before := l.reported.Conditions.Of(now.Name); now.Reason != before.Reason && (now.Health.Worse(api.Unknown) || before.Health.Worse(api.Unknown)) && now.Text() != s.Message {
			l.Log.WithFields(logrus.Fields{"condition": now.Name, "health": now.Health}).Info(now.Text())
		}
	}
	if err := l.Report(s); err != nil {
		l.Log.WithError(err).Error("Cannot write the status.")
		return
	}
	l.reported = s
}

// pause grows with the time spent waiting, so a short wait ends promptly and a long one costs little.
func (l *Loop) pause(rest time.Duration) time.Duration {
	if rest == 0 || slices.ContainsFunc(l.reported.Concerns, func(concern api.Decision) bool { return concern.Kind == api.KindWait }) {
		return min(max(time.Since(l.reported.Since)/30, shortestWait), longestWait)
	}
	return rest
}

// sleep ends early for a request, and when a new desired state is written.
func (l *Loop) sleep(ctx context.Context, pause time.Duration) {
	end := time.Now().Add(pause)
	for time.Now().Before(end) && l.ConfigRead().Equal(l.configRead) {
		select {
		case <-ctx.Done():
			return
		case <-l.Desk.wake:
			return
		case <-time.After(min(time.Until(end), time.Second)):
			if l.Stirred != nil && l.Stirred() {
				return
			}
		}
	}
}
