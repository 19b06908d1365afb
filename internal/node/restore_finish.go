package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

func (s *Node) restoredFiles(restore *state.Restore) nodefiles.Files {
	return nodefiles.Files{Disk: s.machine.Disk, Layout: layoutIn(restore.Cluster)}
}

// replaced lists the files in a layout that a restore makes anew.
func replaced(files nodefiles.Files, restore *state.Restore) []string {
	return slices.DeleteFunc(append(files.Existing(), files.KubeletKeys()...), func(name string) bool { return slices.Contains(restore.Kept, name) })
}

type restoreStage struct {
	name state.RestoreStage
	run  func(*step, context.Context, *state.Restore) error
}

var restoreStages = []restoreStage{
	{state.RestoreSetAside, (*step).setAsideForRestore},
	{state.RestoreInstall, (*step).installRestore},
	{state.RestoreStart, (*step).startRestored},
}

// finishRestore goes on from the recorded stage, and records each before it touches anything.
func (s *step) finishRestore(ctx context.Context) error {
	restore := s.State.Restore
	s.config = restore.Config
	from := restore.Stage
	if files := s.restoredFiles(restore); from == state.RestoreStart && len(files.Torn(replaced(files, restore))) > 0 {
		// kubeadm rewrites kubelet.conf in place.
		from = state.RestoreInstall
	}
	first := slices.IndexFunc(restoreStages, func(stage restoreStage) bool { return stage.name == from })
	if first < 0 {
		return fmt.Errorf("this release knows no restore stage %q; boot the image that began the restore", from)
	}
	for _, stage := range restoreStages[first:] {
		if s.State.Restore.Stage != stage.name {
			if err := s.remember(func(stored *state.State) { stored.Restore.Stage = stage.name }); err != nil {
				return err
			}
		}
		if err := stage.run(s, ctx, restore); err != nil {
			return err
		}
	}
	s.dropUnusedRestores()
	return nil
}

func (s *step) stopPods(ctx context.Context) error {
	if err := s.units().Stop(ctx, systemd.Kubelet); err != nil {
		return err
	}
	return s.runtime().RemovePods(ctx)
}

func (s *step) setAsideForRestore(ctx context.Context, restore *state.Restore) error {
	if err := s.forgetEncryption(); err != nil {
		return err
	}
	s.progress("Setting this node's present data and keys aside.")
	if err := s.stopPods(ctx); err != nil {
		return err
	}
	for _, files := range []nodefiles.Files{{Disk: s.machine.Disk, Layout: restore.Former}, s.restoredFiles(restore)} {
		if err := files.SetAside(append(replaced(files, restore), restore.Files...), true); err != nil {
			return err
		}
	}
	return s.restoredFiles(restore).DropCheckpoint()
}

func (s *step) installRestore(ctx context.Context, restore *state.Restore) error {
	s.progress("Putting the backup's data and keys in place.")
	if err := s.stopPods(ctx); err != nil {
		return err
	}
	files := s.restoredFiles(restore)
	// An earlier attempt's, which kubeadm would keep even if they are torn.
	for _, name := range replaced(files, restore) {
		if err := s.machine.Disk.Remove(name); err != nil {
			return err
		}
	}
	for _, key := range archive.SharedKeys {
		if source := filepath.Join(restore.Directory, archive.KeysFolder, key); s.machine.Disk.Exists(source) != machine.No {
			if err := s.machine.Disk.Copy(source, filepath.Join(files.Layout.CertificatesDir, key)); err != nil {
				return err
			}
		}
	}
	if err := s.installEtcdData(filepath.Join(restore.Directory, restoredEtcd, "member"), files.EtcdData()); err != nil {
		return err
	}
	documents, err := s.restoreDocuments(restore)
	if err != nil {
		return err
	}
	for _, phase := range [][]string{{"certs", "all"}, {"kubeconfig", "all"}, {"etcd", "local"}, {"control-plane", "all"}, {"kubelet-start"}} {
		if err := s.kubeadm().RunWith(ctx, documents, append([]string{"init", "phase"}, phase...)...); err != nil {
			return err
		}
	}
	// kubeadm has started a kubelet that is held, and would be tried again only after a pause.
	if err := s.units().Stop(ctx, systemd.Kubelet); err != nil {
		return err
	}
	sandbox, err := s.sandboxImage(ctx, restore.Cluster)
	if err != nil {
		return err
	}
	return s.remember(func(stored *state.State) {
		stored.SandboxImage = sandbox
		stored.Given = slices.DeleteFunc(stored.Given, func(name string) bool { return !slices.Contains(restore.Kept, name) })
	})
}

// installEtcdData copies, since etcd's directory is a mount of its own. The data appears whole or not at all.
func (s *Node) installEtcdData(source, target string) error {
	switch s.machine.Disk.Exists(target) {
	case machine.Yes:
		return nil
	case machine.Unknown:
		return fmt.Errorf("%s cannot be read; check the disk", target)
	case machine.No:
	}
	partial := target + ".restoring"
	if err := s.machine.Disk.Remove(partial); err != nil {
		return err
	}
	if err := s.machine.Disk.Walk(source, func(whole string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(whole, source)
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return s.machine.Disk.MakeDirs(filepath.Join(partial, name), 0o700)
		}
		return s.machine.Disk.Copy(filepath.Join(source, name), filepath.Join(partial, name))
	}); err != nil {
		return err
	}
	if err := s.machine.Disk.SyncTree(partial); err != nil {
		return err
	}
	return s.machine.Disk.Move(partial, target)
}

// restoreDocuments describe the restored control plane to kubeadm, at the image's patch release.
func (s *step) restoreDocuments(restore *state.Restore) (render.Documents, error) {
	as := *s
	as.Disk.NodeName, as.Disk.APIAddress, as.State.Member = restore.Node, restore.APIAddress, &state.Member{}
	cluster := restore.Cluster.Clone()
	cluster["kubernetesVersion"] = s.Version.String()
	documents, err := as.phaseDocuments(restore.Config, cluster, restore.Kubelet)
	if taints := restore.Config.NodeDocument().Get("nodeRegistration", "taints"); err == nil && taints != nil {
		documents.Init.Set(taints, "nodeRegistration", "taints")
	}
	return documents, err
}

func (s *step) startRestored(ctx context.Context, restore *state.Restore) error {
	// Only here, because some of their directories are emptied by a reboot.
	for _, path := range restore.Files {
		if source := filepath.Join(restore.Directory, archive.FileMember(path)); !s.sameContent(source, path) {
			if err := s.machine.Disk.Copy(source, path); err != nil {
				return err
			}
		}
	}
	s.Disk = s.observeDisk(s.State, s.config)
	s.Disk.NodeName = restore.Node
	if s.checkControlPlane(ctx) != nil {
		s.progress("Starting the restored control plane.")
	}
	if err := s.startRuntime(ctx); err != nil {
		return err
	}
	if err := cmp.Or(s.units().Start(ctx, systemd.Kubelet), s.ensureVIP(ctx)); err != nil {
		return err
	}
	// As soon as the API server takes requests, since it takes the backup's tokens from then on.
	if err := retry.Until(ctx, s.healthLimit(), 250*time.Millisecond, func(ctx context.Context) error {
		return s.withOwnAPI(func(client *kube.Client) error {
			return s.giveUpRestoredSecrets(ctx, client.At(restore.APIAddress), restore.GivenUp)
		})
	}); err != nil {
		return s.withControlPlaneError(ctx, err)
	}
	if err := retry.Until(ctx, s.healthLimit(), time.Second, s.checkControlPlane); err != nil {
		return err
	}
	return s.withAdmin(func(admin access) error {
		if err := s.exclusively(ctx, admin, plan.HasQuorum, func(ctx context.Context) error { return s.forgetFormerControlPlanes(ctx, admin) }); err != nil {
			return err
		}
		if err := s.checkEndpointAfterRestore(ctx); err != nil {
			return err
		}
		return s.registerRestored(ctx, admin.client, restore)
	})
}

// forgetFormerControlPlanes spares those that have an etcd member, and so have joined since the restore.
func (s *step) forgetFormerControlPlanes(ctx context.Context, admin access) error {
	v, err := admin.view(ctx)
	if err != nil {
		return err
	}
	for _, plane := range v.planes {
		if plane.Name != s.name() && !slices.ContainsFunc(v.members, func(m etcd.Member) bool { return m.Name == plane.Name }) {
			s.progress(fmt.Sprintf("Deleting the Node %s, which is no control plane until it joins again.", plane.Name))
			if err := admin.client.ForgetControlPlane(ctx, plane.Name); err != nil {
				return err
			}
		}
	}
	// Whoever held the old provider's lock in the backup is not upgrading any more.
	holder, err := admin.client.OldLockHolder(ctx)
	if err != nil || holder == "" {
		return err
	}
	return admin.client.ReleaseOldLock(ctx, holder)
}

func (s *step) checkEndpointAfterRestore(ctx context.Context) error {
	client, err := kube.FromKubeconfig(s.machine, paths.AdminKubeconfig)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Check(ctx, "/readyz"); err != nil {
		return api.Wait(plan.EndpointUnreachable, "The restored API server runs at %s, but not yet at %s: %v. "+
			"If this lasts, make that address or load balancer lead to this machine.", s.Disk.APIAddress, s.config.Endpoint, err)
	}
	return nil
}

// registerRestored does what is left of kubeadm init once the cluster runs, and records the node as a member.
func (s *step) registerRestored(ctx context.Context, client *kube.Client, restore *state.Restore) error {
	s.progress("Waiting for the kubelet to register with the restored cluster.")
	rotates := restore.Kubelet.Get("rotateCertificates") == true && len(restore.Kept) == 0
	var marked bool
	if err := retry.Until(ctx, s.healthLimit(), time.Second, func(ctx context.Context) error {
		node, err := client.Node(ctx, s.name())
		if _, marked = node.Labels[controlPlaneLabel]; err == nil && rotates && s.machine.Disk.Exists(paths.KubeletClientCert) != machine.Yes {
			return errors.New("the kubelet has not been issued its certificate; see `journalctl -t kubelet`")
		}
		return err
	}); err != nil {
		return err
	}
	documents, err := s.restoreDocuments(restore)
	if err != nil {
		return err
	}
	var phases [][]string
	if !marked {
		// A Node from the backup keeps its labels and taints as the operator left them.
		phases = append(phases, []string{"mark-control-plane"})
	}
	if kube.VersionIn(restore.Cluster).Compare(s.Version) != 0 {
		phases = append(phases, []string{"upload-config", "kubeadm"})
	}
	for _, phase := range append(phases, []string{"kubelet-finalize", "all"}) {
		if err := s.kubeadm().RunWith(ctx, documents, append([]string{"init", "phase"}, phase...)...); err != nil {
			return err
		}
	}
	if !s.Version.AtLeast(34) {
		if err := client.NoteCRISocket(ctx, s.name(), s.runtime().URL()); err != nil {
			return err
		}
	}
	record, err := readRecord(ctx, client)
	if err != nil {
		return err
	}
	applied := s.foundSettings()
	applied.Cluster, applied.Kubelet = documents.Cluster, documents.Kubelet
	return s.remember(func(stored *state.State) {
		stored.Restore = nil
		stored.Member = &state.Member{Cluster: &s.config, ClusterID: restore.ClusterID, Generation: record.Settings.Generation, Version: s.Version, Applied: applied}
	})
}
