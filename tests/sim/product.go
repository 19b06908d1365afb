package sim

import (
	"context"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/node"
	"kairos-kubeadm/internal/plan"
)

// The product's ways in.

const resetAction = "reset"

func (p *process) node() *node.Node { return node.New(p.machine(), p.logger()) }

func serve(ctx context.Context, p *process) error { return p.node().Serve(ctx, "sim") }

func launch(ctx context.Context, p *process, name string) error { return p.node().Launch(ctx, name) }

func isMember(p *process) bool { return p.node().IsMember() }

func planOf(ctx context.Context, p *process, desired domain.Desired) api.Status {
	facts := p.node().Facts(ctx, desired)
	return plan.StatusOf(plan.Next(desired, facts), facts)
}

func (p *process) as(action string) *node.Node {
	p.world.locked(func() { p.action, p.faultsBefore = action, p.world.faults })
	return p.node()
}

func applyCommand(desired domain.Desired) func(context.Context, *process) error {
	return func(ctx context.Context, p *process) error { return p.node().Hand(ctx, desired) }
}

func resetCommand(force bool) func(context.Context, *process) error {
	return func(ctx context.Context, p *process) error {
		if err := p.node().CheckReset(ctx); err != nil && !force {
			return err
		}
		return p.as(resetAction).ResetNow(ctx, force)
	}
}

func restoreCommand(backup, identity string) func(context.Context, *process) error {
	return func(ctx context.Context, p *process) error {
		_, _, err := p.as("restore").BeginRestore(ctx, node.RestoreRequest{Backup: backup, Identity: strings.NewReader(identity), Confirm: func(node.RestorePreview) bool { return true }})
		return err
	}
}

func backupCommand(ctx context.Context, p *process) error {
	_, err := p.as("backup").CreateBackup(ctx)
	return err
}

func removeNodeCommand(name string) func(context.Context, *process) error {
	return func(ctx context.Context, p *process) error {
		return p.as("remove-node").RemoveNode(ctx, name, func() bool { return true })
	}
}
