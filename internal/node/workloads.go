package node

import (
	"context"
	"errors"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
)

const (
	// workloadsLease is not the control planes' own, so that a join or an upgrade never keeps a CNI waiting, nor the reverse.
	workloadsLease = "kairos-kubeadm-workloads"
	workloadsLimit = 5 * time.Minute
)

// workloads is what the add-ons and GitOps remember between passes.
type workloads struct {
	lock   kube.Lock
	addons addonAttempts
	// lastRun keeps the trouble of a pod that the Job's deadline has since deleted.
	lastRun api.GitOpsSummary
}

// inTurn runs work while no other control plane is at the add-ons or the GitOps Job.
func (s *step) inTurn(ctx context.Context, work func(context.Context, *kube.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, workloadsLimit)
	defer cancel()
	lock := &s.workloads.lock
	lock.Name, lock.Duration = workloadsLease, kube.LeaseDuration
	return s.withOwnAPI(func(client *kube.Client) error {
		held, release, err := lock.Try(ctx, client, s.name())
		if other, ok := errors.AsType[*kube.HeldError](err); ok {
			return api.Wait(plan.LockHeld, "One control plane at a time looks after add-ons and GitOps, and it is %s's turn.", other.Holder)
		} else if err != nil {
			return err
		}
		defer release()
		return work(held, client)
	})
}
