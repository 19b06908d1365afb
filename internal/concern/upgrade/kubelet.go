package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// NeedsTurn reports whether a worker is due to be drained for an upgrade, or has been, and has been told to take turns for that.
func NeedsTurn(n *concern.Node) bool {
	if !n.Recorded() || n.IsControlPlane() || n.Config.Upgrade.MaxUnavailable == 0 || n.Cluster.Record.OldestAPIServer.Before(n.Version) {
		return false
	}
	old := n.State.Member.Version
	if begun := n.State.Change; begun != nil && !begun.From.IsZero() {
		old = begun.From
	}
	return old.StepTo(n.Version) == domain.StepMinor
}

// upgradeKubelet is a node's last step: every API server already runs the new version.
func (n *facts) upgradeKubelet(ctx context.Context) error {
	check := func(shared settings.Shared) error {
		return n.checkKubeletUpgrade(ctx, shared.Kubelet, shared.KubeProxy)
	}
	if live := n.Cluster.Live; !n.IsControlPlane() {
		if err := n.Judge(fingerprint.Of(live), func() error { return check(live) }); err != nil {
			return err
		}
		if NeedsTurn(n.Node) {
			if err := n.room.TakeTurn(ctx, n.Node, api.ForUpgrade); err != nil {
				return err
			}
		}
		return n.WithOwnAPI(func(client *kube.Client) error { return n.runKubeletUpgrade(ctx, client, live.Kubelet) })
	}
	return n.WithAdmin(func(admin concern.Admin) error {
		return n.runStage(ctx, admin, upgradeStage{kubeletOnly: true, check: check, run: func(ctx context.Context, shared settings.Shared, correct func() error) error {
			if err := correct(); err != nil {
				return err
			}
			return n.runKubeletUpgrade(ctx, admin.Client, shared.Kubelet)
		}})
	})
}

// runKubeletUpgrade is given the configuration that the cluster has for its kubelets.
func (n *facts) runKubeletUpgrade(ctx context.Context, client *kube.Client, config domain.Document) error {
	n.Progress(fmt.Sprintf("Upgrading the kubelet to %s.", n.Version))
	old, oldSandbox := n.State.Member.Version, n.State.SandboxImage
	if begun := n.State.Change; begun != nil && !begun.From.IsZero() {
		// An interrupted attempt may have switched already.
		old, oldSandbox = begun.From, begun.FromSandbox
	}
	cluster, err := client.ClusterConfiguration(ctx)
	if err != nil {
		return err
	}
	sandbox, err := n.SandboxImage(ctx, cluster)
	if err != nil {
		return err
	}
	// Kept before the switch, so that a fallback right after it finds the kubelet that the node then needs.
	if err := n.KeepImageKubelet(n.Version); err != nil {
		return err
	}
	prepare := func(ctx context.Context) error {
		if err := n.mendKubeletFlags(ctx); err != nil {
			return err
		}
		if err := n.fetchKubeletConfig(ctx, config); err != nil || old.StepTo(n.Version) != domain.StepMinor {
			return err
		}
		return n.Drain(ctx, client)
	}
	return n.Change(ctx, state.Change{Upgrade: n.Version, KubeletOnly: true, From: old, FromSandbox: oldSandbox}, func(member *state.Member) {
		member.Applied.Kubelet, member.Applied.OwnKubelet = config, settings.OwnKubelet(n.Config)
	}, concern.Stage{Run: prepare}, concern.Stage{
		Run: func(ctx context.Context) error {
			// Only where the cluster can do without it, and not again and again: the new kubelet may never start them.
			if len(n.Cluster.Planes) > 2 && !n.room.handedOver && n.State.Member.Version.StepTo(n.Version) == domain.StepMinor {
				n.room.handedOver = true
				if err := n.stopControlPlane(ctx); err != nil {
					return err
				}
			}
			n.Progress(fmt.Sprintf("Switching to the %s kubelet.", n.Version))
			return n.switchKubelet(ctx, client, n.Version, sandbox)
		},
		// The old kubelet serves again until the next attempt.
		Undo: func(ctx context.Context, cause error) error {
			return errors.Join(cause, n.switchKubelet(ctx, client, old, oldSandbox), client.UncordonOwn(ctx, n.Name()))
		},
	})
}

// stopControlPlane comes before a kubelet of another minor version. That gives the static pods other UIDs,
// and would start them beside the old ones, which it then ends in any order.
func (n *facts) stopControlPlane(ctx context.Context) error {
	defer n.room.StepAside(ctx, n.Node, part.StaticPods...)()
	if err := n.Halt(ctx, part.APIServer); err != nil {
		return err
	}
	pods := map[string][]string{}
	for _, component := range part.StaticPods {
		pods[string(component)] = []string{string(component)}
	}
	_, err := n.StopContainers(ctx, pods)
	return err
}

func (n *facts) fetchKubeletConfig(ctx context.Context, config domain.Document) error {
	if !n.IsControlPlane() {
		return n.kubeadmUpgrade(ctx, append([]string{"node"}, n.ignoring()...))
	}
	// A control plane got it along with its manifests, but it may have been corrected since.
	if applied := n.State.Member.Applied.Kubelet; applied == nil || len(settings.Diff(applied, config)) == 0 && !n.room.failed {
		return nil
	}
	args := []string{"upgrade", "node", "phase", "kubelet-config"}
	if patches := concern.UserPatches(n.Config); patches != "" {
		args = append(args, "--patches="+patches)
	}
	return n.Kubeadm().Run(ctx, args...)
}

// proveKubelet needs no cluster. If the new kubelet works, UpgradeKubelet goes on.
func (n *facts) proveKubelet(ctx context.Context) error {
	err := n.Units().Start(ctx, systemd.Kubelet)
	if err == nil {
		err = n.WaitForKubelet(ctx)
	}
	if err == nil && n.IsControlPlane() {
		err = retry.Until(ctx, n.HealthLimit(), time.Second, func(ctx context.Context) error {
			if n.runsNoPod(ctx) {
				return errors.New("the kubelet starts none of the control plane's pods; see `journalctl -t kubelet`")
			}
			return nil
		})
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return errors.Join(err, n.runKubelet(ctx, n.State.Change.From, n.State.Change.FromSandbox))
}

// runsNoPod reports whether none of the static pods is known to run. The scheduler does so even with no quorum.
func (n *facts) runsNoPod(ctx context.Context) bool {
	return !slices.ContainsFunc(part.StaticPods, func(component part.Name) bool {
		run, err := n.Container(ctx, component)
		return err != nil || run.Running
	})
}

func (n *facts) runKubelet(ctx context.Context, version domain.Version, sandbox string) error {
	if err := n.Remember(func(stored *state.Node) { stored.Member.Version, stored.SandboxImage = version, sandbox }); err != nil {
		return err
	}
	if err := n.room.StartRuntime(ctx, n.Node); err != nil {
		return err
	}
	if err := n.Units().Restart(ctx, systemd.Kubelet); err != nil {
		return err
	}
	return n.WaitForKubelet(ctx)
}

func (n *facts) switchKubelet(ctx context.Context, client *kube.Client, version domain.Version, sandbox string) error {
	if err := n.runKubelet(ctx, version, sandbox); err != nil {
		return err
	}
	return retry.Until(ctx, n.HealthLimit(), 500*time.Millisecond, func(ctx context.Context) error {
		node, err := client.Node(ctx, n.Name())
		if reported := kube.KubeletVersion(node); err == nil && reported.Before(version) {
			err = fmt.Errorf("the Node still reports kubelet %s", reported)
		}
		return err
	})
}
