package sim

import (
	"context"
	"errors"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern/reset"
)

// The product's ways in.

const resetAction = string(reset.ResetNode)

func init() { agent.FreeMemory = nil }

func (p *process) agent() agent.Agent { return agent.Agent{Machine: p.machine(), Log: p.logger()} }

func serve(ctx context.Context, p *process) error { return p.agent().Serve(ctx, "sim") }

func launch(ctx context.Context, p *process, name string) error { return p.agent().Launch(ctx, name) }

func isMember(p *process) bool { return p.agent().IsMember() }

func planOf(ctx context.Context, p *process, desired domain.Desired) api.Status {
	return p.agent().Plan(ctx, desired)
}

func submitting(request api.Request) func(context.Context, *process) error {
	return func(ctx context.Context, p *process) error {
		_, err := p.agent().Submit(ctx, request, api.Terminal{Say: func(string) {}, Ask: func(string) bool { return true }})
		if errors.Is(err, agent.ErrNoCluster) {
			return nil
		}
		return err
	}
}

func applyCommand(desired domain.Desired) func(context.Context, *process) error {
	return submitting(api.Request{Command: api.Apply, Desired: desired})
}

func resetCommand(force bool) func(context.Context, *process) error {
	return submitting(api.Request{Command: api.Reset, Force: force})
}

func restoreCommand(backup, identity string) func(context.Context, *process) error {
	return submitting(api.Request{Command: api.Restore, Subject: backup, Identity: identity})
}

func backupCommand(ctx context.Context, p *process) error {
	return submitting(api.Request{Command: api.CreateBackup})(ctx, p)
}

func repairCommand(ctx context.Context, p *process) error {
	return submitting(api.Request{Command: api.Repair})(ctx, p)
}

func recoverCommand(ctx context.Context, p *process) error {
	return submitting(api.Request{Command: api.Recover})(ctx, p)
}

func removeNodeCommand(name string) func(context.Context, *process) error {
	return submitting(api.Request{Command: api.RemoveNode, Subject: name})
}
