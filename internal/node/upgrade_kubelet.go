package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// upgradeKubelet is a node's last step: every API server already runs the new version.
func (s *step) upgradeKubelet(ctx context.Context) error {
	check := func(shared settings.Shared) error {
		return s.checkKubeletUpgrade(ctx, shared.Kubelet, shared.KubeProxy)
	}
	if live := s.Member.Live; s.Disk.ControlPlane != machine.Yes {
		if err := s.judge(fingerprint.Of(live), func() error { return check(live) }); err != nil {
			return err
		}
		return s.withOwnAPI(func(client *kube.Client) error { return s.runKubeletUpgrade(ctx, client, live.Kubelet) })
	}
	return s.withAdmin(func(admin access) error {
		return s.runStage(ctx, admin, upgradeStage{kubeletOnly: true, check: check, run: func(ctx context.Context, shared settings.Shared, correct func() error) error {
			if err := correct(); err != nil {
				return err
			}
			return s.runKubeletUpgrade(ctx, admin.client, shared.Kubelet)
		}})
	})
}

// runKubeletUpgrade is given the configuration that the cluster has for its kubelets.
func (s *step) runKubeletUpgrade(ctx context.Context, client *kube.Client, config domain.Document) error {
	s.progress(fmt.Sprintf("Upgrading the kubelet to %s.", s.Version))
	old, oldSandbox := s.State.Member.Version, s.State.SandboxImage
	if begun := s.State.Change; begun != nil && !begun.From.IsZero() {
		// An interrupted attempt may have switched already.
		old, oldSandbox = begun.From, begun.FromSandbox
	}
	cluster, err := client.ClusterConfiguration(ctx)
	if err != nil {
		return err
	}
	sandbox, err := s.sandboxImage(ctx, cluster)
	if err != nil {
		return err
	}
	// Kept before the switch, so that a fallback right after it finds the kubelet that the node then needs.
	if err := s.keepImageKubelet(s.Version); err != nil {
		return err
	}
	if err := s.beginChange(state.Change{Upgrade: s.Version, KubeletOnly: true, From: old, FromSandbox: oldSandbox}); err != nil {
		return err
	}
	if err := s.mendKubeletFlags(ctx); err != nil {
		return err
	}
	if err := s.fetchKubeletConfig(ctx, config); err != nil {
		return err
	}
	if old.StepTo(s.Version) == domain.StepMinor {
		if err := s.drain(ctx, client); err != nil {
			return err
		}
	}
	s.progress(fmt.Sprintf("Switching to the %s kubelet.", s.Version))
	if err := s.switchKubelet(ctx, client, s.Version, sandbox); err != nil {
		if ctx.Err() != nil {
			return err
		}
		// The old kubelet serves again until the next attempt.
		return errors.Join(err, s.switchKubelet(ctx, client, old, oldSandbox), s.uncordonOwn(ctx, client))
	}
	return s.endChange(func(member *state.Member) {
		member.Applied.Kubelet, member.Applied.OwnKubelet = config, settings.OwnKubelet(s.config)
	})
}

func (s *step) fetchKubeletConfig(ctx context.Context, config domain.Document) error {
	if s.Disk.ControlPlane != machine.Yes {
		return s.kubeadmUpgrade(ctx, []string{"node"})
	}
	// A control plane got it along with its manifests, but it may have been corrected since.
	if applied := s.State.Member.Applied.Kubelet; applied == nil || len(settings.Diff(applied, config)) == 0 && !s.upgradeFailed {
		return nil
	}
	args := []string{"upgrade", "node", "phase", "kubelet-config"}
	if patches := userPatches(s.config); patches != "" {
		args = append(args, "--patches="+patches)
	}
	return s.kubeadm().Run(ctx, args...)
}

// drain goes on at its limit: restarting a kubelet leaves containers running, so a budget is kept rather than broken.
func (s *step) drain(ctx context.Context, client *kube.Client) error {
	if s.Disk.ControlPlane == machine.Yes {
		if alone, err := client.SingleNode(ctx); err != nil || alone {
			return err
		}
	}
	limit := s.config.Upgrade.DrainLimit()
	s.progress(fmt.Sprintf("Evicting this node's pods, for at most %s.", limit))
	s.settledMarks = ""
	err := client.Drain(ctx, s.name(), limit)
	if _, reachedLimit := errors.AsType[kube.PodsLeftError](err); reachedLimit {
		s.log.Warnf("Going on with pods still running: %v", err)
		return nil
	}
	return err
}

func (s *step) uncordonOwn(ctx context.Context, client *kube.Client) error {
	node, err := client.Node(ctx, s.name())
	if err != nil || !kube.CordonedByUs(node) {
		return err
	}
	return client.Uncordon(ctx, s.name())
}

// proveKubelet needs no cluster. If the new kubelet works, UpgradeKubelet goes on.
func (s *step) proveKubelet(ctx context.Context) error {
	err := cmp.Or(s.units().Start(ctx, systemd.Kubelet), s.waitForKubelet(ctx))
	if err == nil && s.Disk.ControlPlane == machine.Yes {
		err = retry.Until(ctx, s.healthLimit(), time.Second, func(ctx context.Context) error {
			if s.runsNoPod(ctx) {
				return errors.New("the kubelet starts none of the control plane's pods; see `journalctl -t kubelet`")
			}
			return nil
		})
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return errors.Join(err, s.runKubelet(ctx, s.State.Change.From, s.State.Change.FromSandbox))
}

// runsNoPod reports whether none of the static pods is known to run. The scheduler does so even with no quorum.
func (s *step) runsNoPod(ctx context.Context) bool {
	return !slices.ContainsFunc(part.StaticPods, func(component part.Name) bool {
		run, err := s.container(ctx, component)
		return err != nil || run.Running
	})
}

func (s *step) runKubelet(ctx context.Context, version domain.Version, sandbox string) error {
	if err := s.remember(func(stored *state.State) { stored.Member.Version, stored.SandboxImage = version, sandbox }); err != nil {
		return err
	}
	if err := s.startRuntime(ctx); err != nil {
		return err
	}
	if err := s.units().Restart(ctx, systemd.Kubelet); err != nil {
		return err
	}
	return s.waitForKubelet(ctx)
}

func (s *step) switchKubelet(ctx context.Context, client *kube.Client, version domain.Version, sandbox string) error {
	if err := s.runKubelet(ctx, version, sandbox); err != nil {
		return err
	}
	return retry.Until(ctx, s.healthLimit(), time.Second, func(ctx context.Context) error {
		node, err := client.Node(ctx, s.name())
		if reported := kube.KubeletVersion(node); err == nil && reported.Before(version) {
			err = fmt.Errorf("the Node still reports kubelet %s", reported)
		}
		return err
	})
}
