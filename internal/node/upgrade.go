package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

const (
	snapshotsKept = 2
	// addonPhasesMinor is the first kubeadm whose upgrade can leave CoreDNS and kube-proxy for later.
	addonPhasesMinor = 32
	// kubeProxyPatchesMinor is the first that patches kube-proxy. Earlier ones refuse the flag.
	kubeProxyPatchesMinor = 37
)

// beginChange makes the node's files restorable, then records that they are about to change.
func (s *step) beginChange(change state.Change) error {
	if s.State.Change == nil {
		if err := s.files().Checkpoint(); err != nil {
			return fmt.Errorf("copy the node's files: %w", err)
		}
	}
	return s.remember(func(stored *state.State) { stored.Change = &change })
}

// endChange stores the outcome of a change in the same write that ends it.
func (s *step) endChange(outcome func(*state.Member)) error {
	if err := s.remember(func(stored *state.State) {
		stored.Change = nil
		outcome(stored.Member)
	}); err != nil {
		return err
	}
	return s.files().DropCheckpoint()
}

func (s *step) repairFiles(ctx context.Context) error { return s.restoreFiles(ctx, s.Disk.Torn) }

func (s *step) abandonUpgrade(context.Context) error { return s.endChange(func(*state.Member) {}) }

func (s *step) upgradeControlPlane(ctx context.Context) error {
	return s.withAdmin(func(admin access) error {
		check := func(shared settings.Shared) error { return s.checkUpgrade(ctx, admin, shared) }
		return s.runStage(ctx, admin, upgradeStage{check: check, run: func(ctx context.Context, shared settings.Shared, correct func() error) error {
			err := admin.client.TakeOldLock(ctx, s.Hostname)
			if held, ok := errors.AsType[*kube.HeldError](err); ok {
				return api.Wait(plan.LockHeld, "%s holds provider-kubeadm's upgrade lock. If it is not upgrading, run "+
					"`kubectl -n kube-system delete configmap upgrade-lock`.", held.Holder)
			} else if err != nil {
				return err
			}
			// If this fails, ReleaseOldLock or the next holder of the Lease clears it.
			defer func() { _ = admin.client.ReleaseOldLock(ctx, s.Hostname) }()
			return s.runControlPlaneUpgrade(ctx, admin, shared.Cluster, correct)
		}})
	})
}

func (s *step) runControlPlaneUpgrade(ctx context.Context, admin access, cluster domain.Document, correct func() error) error {
	begun := s.State.Change
	first := kube.VersionIn(cluster).Before(s.Version) || begun != nil && begun.First
	if begun == nil || begun.KubeletOnly {
		if err := s.snapshot(ctx, admin, s.Version.String()); err != nil {
			return err
		}
	}
	if err := s.prepareAPIServer(ctx, admin.client, cluster); err != nil {
		return err
	}
	if err := s.beginChange(state.Change{Upgrade: s.Version, First: first}); err != nil {
		return err
	}
	if err := correct(); err != nil {
		return err
	}
	args := []string{"node"}
	if first {
		args = []string{"apply", s.Version.String(), "--yes"}
	}
	s.progress(fmt.Sprintf("Running kubeadm upgrade %s to %s.", args[0], s.Version))
	// Our own check stands in for these two. The Job would need the new pause image on whichever node it lands.
	if err := s.kubeadmUpgrade(ctx, args, "CreateJob", "ControlPlaneNodesReady"); err != nil {
		return err
	}
	// kubeadm has made the node's files from the cluster's settings, which it may have stored in a new form.
	var live settings.Shared
	if err := retry.Until(ctx, time.Minute, time.Second, func(ctx context.Context) (err error) {
		live, _, err = readSettings(ctx, admin.client)
		return err
	}); err != nil {
		return err
	}
	return s.endChange(func(member *state.Member) {
		member.Applied.Cluster, member.Applied.Kubelet = live.Cluster, live.Kubelet
		kubeletPatches := member.Applied.Patches[part.Kubelet]
		if member.Applied.Patches = s.hashPatches(userPatches(s.config)); kubeletPatches != "" {
			member.Applied.Patches[part.Kubelet] = kubeletPatches
		}
	})
}

func (s *step) kubeadmUpgrade(ctx context.Context, args []string, ignored ...string) error {
	ignored = append(ignored, s.config.NodeDocument().Texts("nodeRegistration", "ignorePreflightErrors")...)
	if slices.ContainsFunc(ignored, func(check string) bool { return strings.EqualFold(check, "all") }) {
		ignored = []string{"all"}
	}
	args = append([]string{"upgrade"}, args...)
	if len(ignored) > 0 {
		args = append(args, "--ignore-preflight-errors="+strings.Join(ignored, ","))
	}
	if s.Version.AtLeast(addonPhasesMinor) {
		args = append(args, "--skip-phases=addon")
	}
	patches, err := s.patchDirectory(s.config)
	if err != nil {
		return err
	}
	if patches != "" {
		args = append(args, "--patches="+patches)
	}

	// Each run leaves a whole copy of etcd's directory behind. Retries would fill the disk, and our snapshot has the data.
	pattern := filepath.Join(paths.KubeadmBackups, "kubeadm-backup-etcd-*")
	earlier := s.machine.Disk.Glob(pattern)
	err = s.kubeadm().Run(ctx, args...)
	if err == nil || ctx.Err() == nil && s.checkStaticPod(ctx, part.Etcd) == nil {
		copies := s.machine.Disk.Glob(pattern)
		for _, copied := range slices.DeleteFunc(copies, func(path string) bool { return slices.Contains(earlier, path) }) {
			_ = s.machine.Disk.RemoveAll(copied)
		}
	}
	return err
}

// snapshot saves etcd's data, under a name that says before what.
func (s *step) snapshot(ctx context.Context, admin access, before string) error {
	v, err := admin.view(ctx)
	if err != nil || v.etcd == nil {
		return err
	}
	name := fmt.Sprintf("%s-before-%s.db", time.Now().UTC().Format("20060102-150405"), before)
	s.progress("Saving an etcd snapshot as " + filepath.Join(paths.Snapshots, name) + ".")
	if err := v.etcd.Snapshot(ctx, filepath.Join(paths.Snapshots, name)); err != nil {
		return err
	}
	// The new one stays whatever the clock says. Unfinished ones start with a dot, and go first.
	entries, err := s.machine.Disk.ReadDir(paths.Snapshots)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	for _, entry := range entries[:max(0, len(entries)-(snapshotsKept-1))] {
		err = errors.Join(err, s.machine.Disk.Remove(filepath.Join(paths.Snapshots, entry.Name())))
	}
	return err
}

func (s *step) upgradeAddons(ctx context.Context) error {
	return s.withAdmin(func(admin access) error {
		return s.exclusively(ctx, admin, plan.MayRestart, func(ctx context.Context) error {
			if record, err := readRecord(ctx, admin.client); err != nil || !record.Addons.Before(s.Version) {
				return err
			}
			s.progress("Upgrading CoreDNS and kube-proxy.")
			if err := s.runAddonPhase(ctx); err != nil {
				return err
			}
			return updateRecord(ctx, admin.client, func(record *plan.Record) { record.Addons = s.Version })
		})
	})
}

func (s *step) runAddonPhase(ctx context.Context) error {
	if !s.Version.AtLeast(addonPhasesMinor) {
		// They moved with the last control plane.
		return nil
	}
	for _, addon := range []string{"kube-proxy", "coredns"} {
		args := []string{"upgrade", "node", "phase", "addon", addon}
		if patches := userPatches(s.config); patches != "" && (addon == "coredns" || s.Version.AtLeast(kubeProxyPatchesMinor)) {
			args = append(args, "--patches="+patches)
		}
		if err := s.kubeadm().Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
