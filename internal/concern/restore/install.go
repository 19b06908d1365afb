package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

func (n *facts) restoredFiles(restore *state.Restore) nodefiles.Files {
	return n.FilesIn(concern.LayoutIn(restore.Cluster))
}

// replaced lists the files in a layout that a restore makes anew.
func replaced(files nodefiles.Files, restore *state.Restore) []string {
	return slices.DeleteFunc(append(files.Existing(), files.KubeletKeys()...), func(name string) bool { return slices.Contains(restore.Kept, name) })
}

// finishRestore goes on from the recorded stage, and records each before it touches anything.
func (n *facts) finishRestore(ctx context.Context) error {
	restore := n.State.Restore
	n.Config = restore.Config
	from := restore.Stage
	if files := n.restoredFiles(restore); from == state.RestoreStart && len(files.Torn(replaced(files, restore))) > 0 {
		// kubeadm rewrites kubelet.conf in place.
		from = state.RestoreInstall
	}
	var known bool
	stage := func(name state.RestoreStage, run func(context.Context, *state.Restore) error) concern.Stage {
		known = known || name == from
		stage := concern.Stage{Entered: func(state.Node) bool { return name == from }, Run: func(ctx context.Context) error { return run(ctx, restore) }}
		// A stage that waits is tried again and again, and must not write each time.
		if name != from || name != restore.Stage {
			stage.Enter = func(stored *state.Node) { stored.Restore.Stage = name }
		}
		return stage
	}
	stages := []concern.Stage{stage(state.RestoreSetAside, n.setAsideForRestore), stage(state.RestoreInstall, n.installRestore), stage(state.RestoreStart, n.startRestored)}
	if !known {
		return fmt.Errorf("this release knows no restore stage %q; boot the image that began the restore", from)
	}
	if err := n.Operate(ctx, stages...); err != nil {
		return err
	}
	n.dropUnusedRestores()
	return nil
}

func (n *facts) setAsideForRestore(ctx context.Context, restore *state.Restore) error {
	if err := n.room.ForgetEncryption(ctx, n.Node); err != nil {
		return err
	}
	n.Progress("Setting this node's present data and keys aside.")
	if err := n.StopPods(ctx); err != nil {
		return err
	}
	for _, files := range []nodefiles.Files{n.FilesIn(restore.Former), n.restoredFiles(restore)} {
		if err := files.SetAside(append(replaced(files, restore), restore.Files...), true); err != nil {
			return err
		}
	}
	return errors.Join(n.restoredFiles(restore).DropCheckpoint(), n.restoredFiles(restore).DropSpares())
}

func (n *facts) installRestore(ctx context.Context, restore *state.Restore) error {
	n.Progress("Putting the backup's data and keys in place.")
	if err := n.StopPods(ctx); err != nil {
		return err
	}
	files := n.restoredFiles(restore)
	// An earlier attempt's, which kubeadm would keep even if they are torn.
	for _, name := range replaced(files, restore) {
		if err := n.Disk.Remove(name); err != nil {
			return err
		}
	}
	for _, key := range archive.SharedKeys {
		if source := filepath.Join(restore.Directory, archive.KeysFolder, key); n.Disk.Exists(source) != machine.No {
			if err := n.Disk.Copy(source, filepath.Join(files.Layout.CertificatesDir, key)); err != nil {
				return err
			}
		}
	}
	if err := n.installEtcdData(filepath.Join(restore.Directory, restoredEtcd, "member"), files.EtcdData()); err != nil {
		return err
	}
	documents, err := n.restoreDocuments(restore)
	if err != nil {
		return err
	}
	if restore.Endpoint.Host != "" {
		documents.Cluster["controlPlaneEndpoint"] = restore.Endpoint.String()
	}
	for _, phase := range [][]string{{"certs", "all"}, {"kubeconfig", "all"}, {"etcd", "local"}, {"control-plane", "all"}, {"kubelet-start"}} {
		if err := n.Phase(ctx, documents, phase...); err != nil {
			return err
		}
	}
	// kubeadm has started a kubelet that is held, and would be tried again only after a pause.
	if err := n.Units().Stop(ctx, systemd.Kubelet); err != nil {
		return err
	}
	sandbox, err := n.SandboxImage(ctx, restore.Cluster)
	if err != nil {
		return err
	}
	return n.Remember(func(stored *state.Node) {
		stored.SandboxImage = sandbox
		stored.Given = slices.DeleteFunc(stored.Given, func(name string) bool { return !slices.Contains(restore.Kept, name) })
	})
}

// installEtcdData copies, since etcd's directory is a mount of its own. The data appears whole or not at all.
func (n *facts) installEtcdData(source, target string) error {
	switch n.Disk.Exists(target) {
	case machine.Yes:
		return nil
	case machine.Unknown:
		return fmt.Errorf("%s cannot be read; check the disk", target)
	case machine.No:
	}
	partial := target + ".restoring"
	if err := n.Disk.Remove(partial); err != nil {
		return err
	}
	if err := n.Disk.Walk(source, func(whole string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(whole, source)
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return n.Disk.MakeDirs(filepath.Join(partial, name), 0o700)
		}
		return n.Disk.Copy(filepath.Join(source, name), filepath.Join(partial, name))
	}); err != nil {
		return err
	}
	if err := n.Disk.SyncTree(partial); err != nil {
		return err
	}
	return n.Disk.Move(partial, target)
}

// restoreDocuments describe the restored control plane to kubeadm, at the image's patch release.
func (n *facts) restoreDocuments(restore *state.Restore) (render.Documents, error) {
	as := *n.Node
	as.Found.NodeName, as.Found.APIAddress, as.State.Member = restore.Node, restore.APIAddress, &state.Member{}
	cluster := restore.Cluster.Clone()
	cluster["kubernetesVersion"] = n.Version.String()
	documents, err := as.PhaseDocuments(restore.Config, cluster, restore.Kubelet)
	if taints := restore.Config.NodeDocument().Get("nodeRegistration", "taints"); err == nil && taints != nil {
		documents.Init.Set(taints, "nodeRegistration", "taints")
	}
	return documents, err
}
