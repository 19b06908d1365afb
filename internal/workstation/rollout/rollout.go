// Package rollout takes new cloud-configs to a site's machines in a safe order, and stops at the first that one harms.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/workstation/generate"
	"kairos-kubeadm/internal/workstation/remote"
)

// Result is what has come of one machine's file. Scripts depend on these.
type Result string

// The results.
const (
	Unchanged Result = "unchanged"
	// Pending: it differs, and has not been sent.
	Pending Result = "pending"
	Applied Result = "applied"
	// Refused: the machine would not store it. Undone: it has gone back to its former file. Failed: it has the file, and is not well.
	Refused Result = "refused"
	Undone  Result = "undone"
	Failed  Result = "failed"
	// Unreachable and NotJoined hold up no other machine. Unlisted is a member that the cluster file lacks.
	Unreachable Result = "unreachable"
	NotJoined   Result = "not-joined"
	Unlisted    Result = "unlisted"
)

// Step is one machine's part.
type Step struct {
	api.Machine
	Result Result `json:"result"`
	// Error says why the result is not a good one.
	Error string `json:"error,omitempty"`
	api.Preview

	file generate.File
	// before is the machine's status from before it got the file.
	before api.Status
}

// Options are the command's.
type Options struct {
	// UndoAfter is zero for files that stay unconfirmed. Timeout is for each machine.
	UndoAfter, Timeout time.Duration
	Say                func(machine, line string)
}

// Plan asks each machine what it makes of its file. The control planes are first.
func Plan(ctx context.Context, site *remote.Site, files []generate.File, o Options) []*Step {
	var steps []*Step
	roster := site.Roster()
	for _, m := range roster.Machines {
		step := &Step{Machine: m, Result: Unlisted, Error: "the cluster file does not list it; add it, or take it out with `kairos-kubeadm retire`"}
		if i := slices.IndexFunc(files, func(f generate.File) bool { return f.Name == m.Name }); i >= 0 {
			// The file says which secrets it has, whatever the machine is listed as.
			step.file, step.ControlPlane, step.Result, step.Error = files[i], files[i].Role.IsControlPlane(), Pending, ""
		}
		steps = append(steps, step)
	}
	remote.Each(steps, func(_ int, step *Step) {
		if step.Result == Pending {
			step.preview(ctx, site, o)
		}
	})
	for _, file := range files {
		if _, listed := roster.Find(file.Name); !listed {
			m := api.Machine{Name: file.Name, Address: file.Host, ControlPlane: file.Role.IsControlPlane()}
			steps = append(steps, &Step{Machine: m, Result: NotJoined, Error: "it is not in the cluster yet; install it with " + file.Path})
		}
	}
	return steps
}

func (s *Step) preview(ctx context.Context, site *remote.Site, o Options) {
	var err error
	switch s.Preview, err = site.Node(s.Machine).ForSecrets().Preview(ctx, s.file.Text); {
	case remote.IsRefusal(err):
		s.Result, s.Error = Refused, err.Error()
	case err != nil:
		s.Result, s.Error = Unreachable, err.Error()
	case s.Refusal != "":
		s.Result, s.Error, s.Refusal = Refused, s.Refusal, ""
	case s.Unwell != "" && !s.Unapplied:
		s.Result, s.Error, s.Unwell, s.Actions = Failed, s.Unwell, "", nil
	case len(s.Differences) == 0 && !s.Unapplied:
		s.Result, s.Actions = Unchanged, nil
	case !s.file.Config.Management && o.UndoAfter > 0:
		s.Result, s.Error = Refused, "the cloud-config switches the node API off, so that it could never be confirmed; if you mean that, add --undo-after 0"
	}
}

// Count is how many steps have one of these results.
func Count(steps []*Step, results ...Result) (count int) {
	for _, step := range steps {
		if slices.Contains(results, step.Result) {
			count++
		}
	}
	return count
}

// Suspect is a control plane that has its new file and is not well, while another has yet to get its own. That could cost the quorum.
func Suspect(steps []*Step) *Step {
	of := func(result Result) int {
		return slices.IndexFunc(steps, func(s *Step) bool { return s.ControlPlane && s.Result == result })
	}
	if of(Failed) < 0 || of(Pending) < 0 {
		return nil
	}
	return steps[of(Failed)]
}

// Run sends the pending files: to one control plane after the other, to one worker, and then to the rest.
func Run(ctx context.Context, site *remote.Site, steps []*Step, o Options) {
	pending := slices.DeleteFunc(slices.Clone(steps), func(s *Step) bool { return s.Result != Pending })
	var stopped atomic.Bool
	send := func(_ int, step *Step) {
		if stopped.Load() || ctx.Err() != nil {
			return
		}
		step.send(ctx, site, o)
		stopped.CompareAndSwap(false, step.Result != Applied && step.Result != Unreachable)
	}
	rest := pending
	for workerTried := false; len(rest) > 0 && (rest[0].ControlPlane || !workerTried); rest = rest[1:] {
		send(0, rest[0])
		workerTried = !rest[0].ControlPlane && rest[0].Result != Unreachable
	}
	remote.Each(rest, send)
	if stopped.Load() {
		return
	}
	// A machine may have waited for the others, or follow a setting that a later one has published.
	remote.Each(pending, func(_ int, step *Step) {
		if step.Result == Applied && step.file.Config.Management {
			step.await(ctx, site.Node(step.Machine), o, false)
		}
	})
}

func (s *Step) send(ctx context.Context, site *remote.Site, o Options) {
	say := func(line string) { o.Say(s.Name, line) }
	node, err := site.Node(s.Machine).ForSecrets().Pinned(ctx)
	if err == nil {
		s.before, err = node.Status(ctx)
	}
	if err != nil {
		s.Result, s.Error = Unreachable, err.Error()
		return
	}
	say("Sending its cloud-config.")
	stored, err := node.Submit(ctx, api.Request{Command: api.StoreConfig, CloudConfig: string(s.file.Text), UndoAfter: o.UndoAfter}, remote.Quiet(say))
	if s.Result = Refused; err != nil && (stored.Changed || !remote.IsRefusal(err)) {
		s.Result = Failed
	} else if err == nil && o.UndoAfter > 0 {
		s.Result, err = confirm(ctx, node, stored.Text, o, say)
	}
	if err != nil {
		s.Error = err.Error()
	} else if s.Result = Applied; s.file.Config.Management {
		s.await(ctx, site.Node(s.Machine), o, true)
	}
}

const (
	// siteReason is that of the action that loads the firewall.
	siteReason api.Reason = "ConfigureSite"
	rolledBack api.Reason = "ChangeRolledBack"
)

// confirm waits until the machine has fitted itself to the file, and then shows on a new connection that it can still be reached.
func confirm(ctx context.Context, node *remote.Node, file string, o Options, say func(string)) (Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout+o.UndoAfter, errors.New("the cloud-config could not be confirmed, so the machine is to roll back to its former one"))
	defer cancel()
	result, cause := Failed, "it cut this workstation off"
	err := node.Watch(ctx, say, fmt.Sprintf("If the change has cut this workstation off, the machine rolls it back within %s.", o.UndoAfter), func(status api.Status) (bool, error) {
		if status.Has(siteReason) && status.LastError != "" {
			cause = "the machine could not be fitted to it: " + api.Printable(status.LastError)
		}
		if status.Kind == api.KindAct || status.Reason == api.Starting || status.Has(siteReason) || status.Has(api.UndoConfig) {
			return false, nil
		}
		_, err := node.Submit(ctx, api.Request{Command: api.ConfirmConfig, Subject: file}, remote.Quiet(say))
		if remote.IsRefusal(err) {
			result = Undone
			return true, fmt.Errorf("the machine is back on its former cloud-config, most likely because %s; correct the cluster file", cause)
		}
		return err == nil, nil
	})
	return result, err
}

// othersTurn is how long a machine that only waits, and has no new fault, holds up the next. It may be waiting for that one.
const othersTurn = time.Minute

// await fails the step if the machine comes to need a person, for a reason that it did not have before.
func (s *Step) await(ctx context.Context, node *remote.Node, o Options, impatient bool) {
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout, fmt.Errorf("it has not settled after %s, and carries on", o.Timeout))
	defer cancel()
	var waitsSince time.Time
	if err := node.Watch(ctx, func(line string) { o.Say(s.Name, line) }, "", func(now api.Status) (bool, error) {
		news := slices.DeleteFunc(slices.Clone(now.Concerns), func(d api.Decision) bool {
			return d.Kind != api.KindAct && d.Reason != rolledBack && s.before.Has(d.Reason)
		})
		if i := slices.IndexFunc(news, func(d api.Decision) bool { return d.Kind == api.KindBlocked }); i >= 0 {
			return true, errors.New(api.Printable(news[i].Message))
		}
		harmed := slices.ContainsFunc(now.Conditions, func(c api.Condition) bool {
			return c.Health == api.Failing && s.before.Conditions.Of(c.Name).Health != api.Failing
		})
		if now.Kind == api.KindAct || harmed || waitsSince.IsZero() {
			waitsSince = time.Now()
		}
		looked := now.Looked() && !now.Has(api.AwaitingConfirmation)
		return looked && !harmed && (len(news) == 0 || impatient && time.Since(waitsSince) > othersTurn), nil
	}); err != nil {
		s.Result, s.Error = Failed, err.Error()
	}
}
