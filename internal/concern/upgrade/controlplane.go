package upgrade

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

const (
	// phasesMinor is the first kubeadm whose upgrade can be run in parts.
	phasesMinor = 32
	// kubeProxyPatchesMinor is the first that patches kube-proxy. Earlier ones refuse the flag.
	kubeProxyPatchesMinor = 37
)

func (n *facts) repairFiles(ctx context.Context) error {
	if err := n.keepEtcdVersion(ctx, n.Found.Torn); err != nil {
		return err
	}
	return n.RestoreFiles(ctx, n.Found.Torn)
}

func (n *facts) abandonUpgrade(ctx context.Context) error { return n.Operate(ctx, n.EndChange(nil)) }

func (n *facts) upgradeControlPlane(ctx context.Context) error {
	return n.WithAdmin(func(admin concern.Admin) error {
		check := func(shared settings.Shared) error { return n.checkUpgrade(ctx, admin, shared) }
		return n.runStage(ctx, admin, upgradeStage{check: check, run: func(ctx context.Context, shared settings.Shared, correct func() error) error {
			err := admin.Client.TakeOldLock(ctx, n.Hostname)
			if held, ok := errors.AsType[*kube.HeldError](err); ok {
				return api.Wait(engine.LockHeld, "%s holds provider-kubeadm's upgrade lock. If it is not upgrading, run "+
					"`kubectl -n kube-system delete configmap upgrade-lock`.", held.Holder)
			} else if err != nil {
				return err
			}
			// If this fails, ReleaseOldLock or the next holder of the Lease clears it.
			defer func() { _ = admin.Client.ReleaseOldLock(ctx, n.Hostname) }()
			return n.runControlPlaneUpgrade(ctx, admin, shared.Cluster, correct)
		}})
	})
}

func (n *facts) runControlPlaneUpgrade(ctx context.Context, admin concern.Admin, cluster domain.Document, correct func() error) error {
	begun := n.State.Change
	first := kube.VersionIn(cluster).Before(n.Version) || begun != nil && begun.First
	if begun == nil || begun.KubeletOnly {
		if err := n.room.Snapshot(ctx, n.Node, admin, n.Version.String()); err != nil {
			return err
		}
	}
	if err := n.room.PrepareAPIServer(ctx, n.Node, admin.Client, cluster); err != nil {
		return err
	}
	var live settings.Shared
	run := func(ctx context.Context) error {
		if err := correct(); err != nil {
			return err
		}
		if err := n.upgradePods(ctx, cluster, first); err != nil {
			return err
		}
		// kubeadm has made the node's files from the cluster's settings, which it may have stored in a new form.
		return retry.Until(ctx, time.Minute, time.Second, func(ctx context.Context) (err error) {
			live, _, err = concern.ReadSettings(ctx, admin.Client)
			return err
		})
	}
	return n.Change(ctx, state.Change{Upgrade: n.Version, First: first}, func(member *state.Member) {
		member.Applied.Cluster, member.Applied.Kubelet = live.Cluster, live.Kubelet
		kubeletPatches := member.Applied.Patches[part.Kubelet]
		if member.Applied.Patches = n.HashPatches(concern.UserPatches(n.Config)); kubeletPatches != "" {
			member.Applied.Patches[part.Kubelet] = kubeletPatches
		}
	}, concern.Stage{Run: run})
}

// ignoring has the flag for the preflight checks that the config leaves out, and for more.
func (n *facts) ignoring(more ...string) []string {
	ignored := append(more, n.Config.NodeDocument().Texts("nodeRegistration", "ignorePreflightErrors")...)
	if slices.ContainsFunc(ignored, func(check string) bool { return strings.EqualFold(check, "all") }) {
		ignored = []string{"all"}
	} else if len(ignored) == 0 {
		return nil
	}
	return []string{"--ignore-preflight-errors=" + strings.Join(ignored, ",")}
}

// kubeadmUpgrade leaves CoreDNS and kube-proxy for later where it can, and the phases that are done already.
func (n *facts) kubeadmUpgrade(ctx context.Context, args []string, done ...string) error {
	args = append([]string{"upgrade"}, args...)
	if n.Version.AtLeast(phasesMinor) {
		args = append(args, "--skip-phases="+strings.Join(append(done, "addon"), ","))
	}
	patches, err := n.PatchDirectory(n.Config)
	if err != nil {
		return err
	}
	if patches != "" {
		args = append(args, "--patches="+patches)
	}

	// Each run leaves a whole copy of etcd's directory behind. Retries would fill the disk, and our snapshot has the data.
	pattern := filepath.Join(paths.KubeadmBackups, "kubeadm-backup-etcd-*")
	earlier := n.Disk.Glob(pattern)
	err = n.Kubeadm().Run(ctx, args...)
	if err == nil || ctx.Err() == nil && n.CheckStaticPod(ctx, part.Etcd) == nil {
		copies := n.Disk.Glob(pattern)
		for _, copied := range slices.DeleteFunc(copies, func(path string) bool { return slices.Contains(earlier, path) }) {
			_ = n.Disk.RemoveAll(copied)
		}
	}
	return err
}

func (n *facts) upgradeAddons(ctx context.Context) error {
	return n.InTurn(ctx, func(ctx context.Context, admin concern.Admin) error {
		if record, err := concern.ReadRecord(ctx, admin.Client); err != nil || !record.Addons.Before(n.Version) {
			return err
		}
		n.Progress("Upgrading CoreDNS and kube-proxy.")
		if err := n.runAddonPhase(ctx); err != nil {
			return err
		}
		return concern.UpdateRecord(ctx, admin.Client, func(record *concern.Record) { record.Addons = n.Version })
	})
}

func (n *facts) runAddonPhase(ctx context.Context) error {
	if !n.Version.AtLeast(phasesMinor) {
		// They moved with the last control plane.
		return nil
	}
	for _, addon := range []string{"kube-proxy", "coredns"} {
		args := []string{"upgrade", "node", "phase", "addon", addon}
		if patches := concern.UserPatches(n.Config); patches != "" && (addon == "coredns" || n.Version.AtLeast(kubeProxyPatchesMinor)) {
			args = append(args, "--patches="+patches)
		}
		if err := n.Kubeadm().Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// publishVersion looks again under the Lease, since an API server in mid-upgrade may yet be rolled back.
func (n *facts) publishVersion(ctx context.Context) error {
	return n.WithAdmin(func(admin concern.Admin) error {
		publish := func(ctx context.Context) error {
			_, servers, err := admin.APIServers(ctx)
			oldest := concern.OldestAPIServer(servers)
			if err != nil || oldest.IsZero() {
				return err
			}
			return concern.UpdateRecord(ctx, admin.Client, func(record *concern.Record) {
				record.OldestAPIServer, record.Addons = oldest, cmp.Or(record.Addons, oldest)
			})
		}
		if n.Cluster.Record.OldestAPIServer.IsZero() {
			// The first record lets no kubelet move, and joining control planes would hold it up.
			return publish(ctx)
		}
		return n.Exclusively(ctx, admin, concern.MayRestart, publish)
	})
}

func (n *facts) uncordon(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error { return client.Uncordon(ctx, n.Name()) })
}

func (n *facts) releaseOldLock(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error { return client.ReleaseOldLock(ctx, n.Hostname) })
}
