// Package engine keeps a node converged, and knows no feature. It has the loop, the one back-off, the one way to
// resume an operation, the one way to take turns, and the desk that takes commands' requests.
package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
)

// Condition is something that one concern sees to, and that later ones need.
type Condition string

// Concern is one thing that a node looks after. N is the node as all concerns see it, and F is this one's facts.
type Concern[N, F any] struct {
	Name string
	// Decide runs only if an earlier concern has given what this one Needs. Gives then holds, unless Decide stops the plan.
	Needs, Gives Condition
	// Observe only reads. It runs whatever the conditions, and before any Decide.
	Observe func(context.Context, N) F
	// Decide does no I/O and reads no clock.
	Decide func(F, *Plan)
	// Actions carry out its decisions. Each may be killed at any point and run again.
	// One that finds that it cannot begin yet returns an *api.Decision.
	Actions Actions[F]
	// Judge, if set, says how well things work. It is as pure as Decide, and follows it, whatever the conditions.
	Judge func(F) []Verdict
	// Show, if set, adds to the status.
	Show func(F, *api.Status)
}

// Actions are a concern's, by the reason that decides on each.
type Actions[F any] map[api.Reason]func(F, context.Context) error

// Rule is a Concern, whatever its facts.
type Rule[N any] interface {
	Outline() Outline
	observe(context.Context, N, *Plan) (decide func(Past))
}

// Outline is what a concern declares.
type Outline struct {
	Name         string
	Needs, Gives Condition
	Actions      []api.Reason
}

// Outline implements Rule.
func (c Concern[N, F]) Outline() Outline {
	return Outline{c.Name, c.Needs, c.Gives, slices.Sorted(maps.Keys(c.Actions))}
}

func (c Concern[N, F]) observe(ctx context.Context, node N, p *Plan) (decide func(Past)) {
	facts := c.Observe(ctx, node)
	if p.Facts[c.Name] = facts; c.Show != nil {
		c.Show(facts, &p.Status)
	}
	return func(past Past) {
		mayDecide := c.Needs == "" || p.Holds(c.Needs)
		if mayDecide && c.Decide != nil {
			c.decide(facts, p)
		}
		if c.Judge != nil {
			for _, verdict := range c.Judge(facts) {
				p.record(verdict, past, mayDecide)
			}
		}
	}
}

func (c Concern[N, F]) decide(facts F, p *Plan) {
	first := len(p.Status.Concerns)
	p.stopped = false
	if c.Decide(facts, p); !p.stopped && c.Gives != "" {
		p.Give(c.Gives)
	}
	for _, decision := range p.Status.Concerns[first:] {
		if action := c.Actions[decision.Reason]; decision.Kind == api.KindAct {
			p.actions[decision.Reason] = func(ctx context.Context) error { return action(facts, ctx) }
		}
	}
}

// Plan has a decision for each concern that is not settled, in the order in which to act.
type Plan struct {
	Status api.Status
	// Facts are each concern's, by its name, for a support bundle.
	Facts map[string]any
	// Rest is how long the node may be left alone if nothing is waited for. It is zero for one that has yet to settle.
	Rest time.Duration

	actions    map[api.Reason]func(context.Context) error
	conditions []Condition
	stopped    bool
}

// Survey has every rule observe a node, and then decide in their order. It changes nothing.
func Survey[N any](ctx context.Context, node N, past Past, rules ...Rule[N]) *Plan {
	p := &Plan{Facts: map[string]any{}, actions: map[api.Reason]func(context.Context) error{}}
	decisions := make([]func(Past), len(rules))
	for i, rule := range rules {
		decisions[i] = rule.observe(ctx, node, p)
	}
	for _, decide := range decisions {
		decide(past)
	}
	p.Status = p.Status.Headed(p.Status.Concerns)
	return p
}

// Add records a decision.
func (p *Plan) Add(decision *api.Decision) { p.Status.Concerns = append(p.Status.Concerns, *decision) }

// Hold keeps back what the concern gives, and with it all that needs that.
func (p *Plan) Hold() { p.stopped = true }

// Stop is Add and Hold.
func (p *Plan) Stop(decision *api.Decision) {
	p.Add(decision)
	p.Hold()
}

// Note records what is worth an operator's attention, but holds nothing up.
func (p *Plan) Note(format string, args ...any) {
	p.Status.Notes = append(p.Status.Notes, fmt.Sprintf(format, args...))
}

// Give has a further condition hold.
func (p *Plan) Give(condition Condition) { p.conditions = append(p.conditions, condition) }

// Holds reports whether an earlier concern has given a condition.
func (p *Plan) Holds(condition Condition) bool { return slices.Contains(p.conditions, condition) }
