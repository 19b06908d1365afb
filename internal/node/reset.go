package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/host"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// HasClusterFiles reports whether a reset would find anything to do.
func (n *Node) HasClusterFiles(ctx context.Context) bool {
	s := n.look(ctx, n.ReadDesired())
	return s.State.Member != nil || s.State.Intent != nil || s.State.Reset != nil || s.State.Restore != nil ||
		s.Disk.Kubeconfig != machine.No || s.holdsData()
}

func (s *step) holdsData() bool {
	return s.Disk.ControlPlane != machine.No || s.Disk.EtcdData != machine.No
}

// CheckReset is nil if the cluster can do without this node. It changes nothing.
func (n *Node) CheckReset(ctx context.Context) error {
	s := n.look(ctx, n.ReadDesired())
	if !s.holdsData() || s.State.Reset != nil {
		return nil
	}
	var refusal *api.Decision
	if err := s.withAdmin(func(admin access) error {
		v, err := admin.view(ctx)
		refusal = plan.MayLeave(s.peers(v))
		return err
	}); err != nil {
		return fmt.Errorf("the cluster cannot be asked whether it can do without this control plane (%w)", err)
	}
	if refusal != nil {
		return refusal
	}
	return nil
}

// reset takes the node out of its cluster and deletes its data. With force it
// goes on when the cluster cannot be told. The service must not be running.
func (n *Node) reset(ctx context.Context, force bool) error {
	s := n.look(ctx, n.ReadDesired())
	if s.StateError != "" {
		return errors.New(s.StateError)
	}
	if s.State.Reset == nil {
		leave := s.leaveAsWorker
		if s.holdsData() {
			leave = s.leaveAsControlPlane
		}
		if err := leave(ctx); err != nil && (ctx.Err() != nil || s.holdsData() && !force && s.State.Reset == nil) {
			return err
		} else if err != nil {
			n.log.Warnf("The cluster may still list this node: %v", err)
			n.log.Warnf("Unless it will join again, run `kairos-kubeadm remove-node %s` on a control plane.", s.name())
		}
		if err := s.pointOfNoReturn(s.State.FormerPeers); err != nil {
			return err
		}
	}
	return s.finishReset(ctx)
}

// pointOfNoReturn has the service finish the reset if this process does not.
func (s *step) pointOfNoReturn(peers []string) error {
	if s.State.Reset != nil {
		return nil
	}
	if err := s.machine.Disk.Write(paths.ResetHold, nil, 0o600); err != nil {
		return err
	}
	reset := &state.Reset{Layout: s.files().Layout, RootPath: s.config.RootPath}
	return s.remember(func(stored *state.State) { stored.Reset, stored.FormerPeers = reset, peers })
}

func (s *step) leaveAsWorker(ctx context.Context) error {
	if s.Disk.Kubeconfig != machine.Yes {
		return nil
	}
	if err := s.withOwnAPI(func(client *kube.Client) error { return s.drain(ctx, client) }); err != nil {
		return err
	}
	s.progress(fmt.Sprintf("A worker may not delete its own Node. Unless it will join again, run `kubectl delete node %s`.", s.name()))
	return nil
}

func (s *step) leaveAsControlPlane(ctx context.Context) error {
	return s.withAdmin(func(admin access) error {
		return s.whileWaiting(ctx, func(ctx context.Context) error {
			return s.exclusively(ctx, admin, plan.MayLeave, func(ctx context.Context) error { return s.withdraw(ctx, admin) })
		}, plan.LockHeld)
	})
}

func (s *step) withdraw(ctx context.Context, admin access) error {
	if err := s.drain(ctx, admin.client); err != nil {
		s.log.Warnf("Going on without a drain: %v", err)
	}
	// Seen afresh, since a drain takes minutes.
	v, err := admin.view(ctx)
	if err != nil {
		return err
	}
	if refusal := plan.MayLeave(s.peers(v)); refusal != nil {
		return refusal
	}
	peers := s.peerAddresses(v.planes)
	for _, peer := range peers {
		// This node's API server dies with its etcd member.
		admin.client.Prefer(peer)
	}
	// The member goes before the data does: the other way round, a power cut could cost etcd its quorum.
	for _, member := range v.members {
		if s.isOwn(member) {
			s.progress("Removing this node's etcd member.")
			if err := v.etcd.Remove(ctx, member.ID); err != nil {
				return err
			}
		}
	}
	if err := s.pointOfNoReturn(peers); err != nil {
		return err
	}
	// A running kubelet would register again.
	if err := s.units().Stop(ctx, systemd.Kubelet); err != nil {
		return err
	}
	s.progress("Deleting the Node.")
	return retry.Until(ctx, time.Minute, time.Second, func(ctx context.Context) error { return admin.client.DeleteNode(ctx, s.name()) })
}

func (s *step) finishReset(ctx context.Context) error {
	s.progress("Removing this node's pods, keys and data.")
	if err := s.units().Stop(ctx, systemd.Kubelet); err != nil {
		return err
	}
	if err := s.stopVIP(ctx); err != nil {
		return err
	}
	if err := s.startRuntime(ctx); err != nil {
		return err
	}
	if err := s.runtime().RemovePods(ctx); err != nil {
		return err
	}
	if err := s.files().Delete(s.State.Given); err != nil {
		return err
	}
	if err := errors.Join(s.forgetEncryption(), host.Apply(ctx, s.siteSteps(ctx, domain.ClusterContext{}))); err != nil {
		return err
	}
	s.config.RootPath = s.State.Reset.RootPath
	if err := s.oldFiles(s.config).Remove(); err != nil {
		return err
	}
	return s.remember(func(stored *state.State) {
		*stored = state.State{Archives: stored.Archives, FormerPeers: stored.FormerPeers}
	})
}
