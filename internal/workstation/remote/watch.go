package remote

import (
	"context"
	"fmt"

	"kairos-kubeadm/internal/api"
)

// Quiet is a terminal for requests that ask nothing.
func Quiet(say func(string)) api.Terminal {
	return api.Terminal{Say: say, Ask: func(string) bool { return false }}
}

// Watch looks at the node until done says so or fails, and says what the node is doing whenever that changes.
// One that is away is waited for, and away is said of it. If ctx ends, the error has the last that was said.
func (n *Node) Watch(ctx context.Context, say func(string), away string, done func(api.Status) (bool, error)) error {
	for said := ""; ; {
		status, err := n.Status(ctx)
		now := said
		switch {
		case IsRefusal(err):
			return err
		case err != nil && ctx.Err() == nil:
			now = "It does not answer. " + away
		case err == nil:
			if over, err := done(status); over || err != nil {
				return err
			} else if status.Kind != api.KindConverged && status.Reason != api.Starting && status.Reason != api.AwaitingConfirmation {
				now = api.Printable(status.Message)
			}
		}
		if now != said {
			said = now
			say(now)
		}
		if !Pause(ctx) {
			return fmt.Errorf("%w. %s", context.Cause(ctx), said)
		}
	}
}
