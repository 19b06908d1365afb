package node

import (
	"cmp"
	"context"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/gitops"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

var gitopsActions = actionTable{
	plan.StartGitOps:  (*step).startGitOps,
	plan.FinishGitOps: (*step).finishGitOps,
	plan.RecordGitOps: (*step).recordGitOps,
}

func (s *step) ownGitOps() gitops.Node {
	return gitops.Node{Settings: s.config.GitOps, Seen: s.State.Member.GitOps, LastRun: s.workloads.lastRun}
}

func (s *step) observeGitOps(ctx context.Context) {
	own := s.ownGitOps()
	// A node that has lost its section may still have a Job to finish.
	if own.Settings == nil && own.Seen.Revision == "" {
		return
	}
	err := s.withOwnAPI(func(client *kube.Client) (err error) {
		s.GitOps, _, err = own.Observe(ctx, client)
		return err
	})
	if s.GitOps.Error = errorText(err); s.GitOps.Run.State == api.RunRunning {
		s.workloads.lastRun = s.GitOps.Run
	}
}

func (s *step) startGitOps(ctx context.Context) error {
	err := s.inTurn(ctx, func(ctx context.Context, client *kube.Client) error {
		node, err := client.Node(ctx, s.name())
		if err != nil {
			return err
		}
		return s.ownGitOps().Start(ctx, client, gitops.Site{
			Endpoint: s.config.Endpoint, Environ: s.environ(), CACerts: s.config.CACerts, Hosts: s.config.Node.Hosts, Taints: node.Spec.Taints,
		})
	})
	// Also after a failure, or a node that then loses its section would leave the rights behind.
	return cmp.Or(err, s.recordGitOps(ctx))
}

func (s *step) finishGitOps(ctx context.Context) error { return s.inTurn(ctx, s.ownGitOps().Finish) }

func (s *step) recordGitOps(ctx context.Context) error {
	return s.withOwnAPI(func(client *kube.Client) error {
		facts, seen, err := s.ownGitOps().Observe(ctx, client)
		if err != nil || !facts.Unrecorded {
			return err
		}
		return s.remember(func(stored *state.State) { stored.Member.GitOps = seen })
	})
}
