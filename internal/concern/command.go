package concern

import (
	"context"
	"io"
	"strings"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/engine"
)

// Command is one that a room answers.
type Command struct {
	Name api.Command
	// Interrupts says that it does not wait for the action that is under way.
	Interrupts bool
	// Fit, if set, refuses a request by the node's files alone. It is asked before the service is started, and before Check and Run.
	Fit func(*Node, api.Request) error
	// Done, if set, tells the refusal which, just before Run, means that an earlier run of the service has done the work.
	Done func(error) bool
	// Check, if set, runs beside the loop, on a Node of its own. It may refuse the request, ask for consent, or settle it.
	Check func(context.Context, *Node, *engine.Request) error

	// Action and Message are the decision that takes an admitted request up, and Run carries that out.
	Action  api.Reason
	Message string
	Run     func(context.Context, *Node, *engine.Request) error
	// WaitsFor are the waits that do not end the request.
	WaitsFor []api.Reason
}

type request struct {
	node    *Node
	pending *engine.Request
}

// Refusal is what Fit says.
func (c Command) Refusal(n *Node, r api.Request) error {
	if c.Fit == nil {
		return nil
	}
	return c.Fit(n, r)
}

// Concern needs no condition, since a command is given most when little works.
func (c Command) Concern() Rule {
	return Of[request]{
		Name:    string(c.Name) + " request",
		Observe: func(_ context.Context, n *Node) request { return request{n, n.Desk.Pending(c.Name)} },
		Decide: func(r request, p *engine.Plan) {
			if r.pending != nil {
				p.Add(api.Act(c.Action, "%s", c.Message))
			}
		},
		Actions: engine.Actions[request]{c.Action: func(r request, ctx context.Context) error {
			r.node.SpeakTo(r.pending)
			return r.pending.Carry(ctx, func(ctx context.Context) error {
				switch err := c.Refusal(r.node, r.pending.Request); {
				case err == nil:
					return c.Run(ctx, r.node, r.pending)
				case c.Done == nil || !c.Done(err):
					return err
				}
				return nil
			}, c.WaitsFor...)
		}},
	}
}

// SpeakTo has the node's progress and its log reach a command's terminal too.
func (n *Node) SpeakTo(r *engine.Request) {
	progress := n.Progress
	n.Progress = func(message string) { progress(message); r.Say("%s", message) }
	n.Log = &logrus.Logger{Out: io.Discard, Level: logrus.InfoLevel, Formatter: relay{n.Log, r}}
}

type relay struct {
	log     logrus.FieldLogger
	request *engine.Request
}

func (r relay) Format(entry *logrus.Entry) ([]byte, error) {
	r.log.WithFields(entry.Data).Log(entry.Level, entry.Message)
	if entry.Level <= logrus.WarnLevel {
		entry.Message = entry.Level.String() + ": " + entry.Message
	}
	r.request.Say("%s", strings.ReplaceAll(entry.Message, "\n", "; "))
	return nil, nil
}
