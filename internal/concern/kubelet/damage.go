package kubelet

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/store"
)

// damagedFiles leaves the checkpoints of a kubelet that works alone: it writes them anew. Its keys would stop it at the next boot.
func damagedFiles(n *concern.Node) (damaged []string) {
	if !n.InService() {
		return nil
	}
	if n.Kubelet.Error != "" {
		damaged = kubelet.DamagedCheckpoints(n.Disk, paths.Kubelet, n.Kubelet.Error)
	}
	return slices.DeleteFunc(append(damaged, n.Files().TornKubeletKeys()...), func(path string) bool {
		return path == paths.KubeletClientCert && !n.Configured()
	})
}

func (n facts) mend(ctx context.Context) error {
	repair := api.Repaired{Reason: MendKubelet, Message: "The kubelet's damaged files were set aside, and made anew: " + api.Some(n.Damaged) + "."}
	return n.Repair(repair, func() error {
		if err := n.Halt(ctx); err != nil {
			return err
		}
		// A kubelet that was just starting may have been writing them.
		damaged := damagedFiles(n.Node)
		if slices.Contains(damaged, paths.KubeletClientCert) {
			if err := n.WriteBootstrapKubeconfig(n.Config.Token.BootstrapToken()); err != nil {
				return err
			}
		}
		return n.Files().SetAside(damaged, false)
	})
}

// dropOutdatedCheckpoints goes by the settings of the kubelet's last start, so it also serves a rollback.
func dropOutdatedCheckpoints(_ context.Context, n *concern.Node) error {
	config, found := kubelet.ReadConfig(n.Disk, paths.KubeletConfig)
	flags, err := userFlags(n)
	if !found || err != nil {
		return err
	}
	note := store.Note[map[string]string]{Disk: n.Disk, Path: paths.StateDir + "/kubelet-managers.json"}
	before, _ := note.Read() // Without it, a kubelet that refuses its checkpoint is mended.
	now := kubelet.Managers(config.Whole, flags)
	if maps.Equal(before, now) {
		return nil
	}
	for _, checkpoint := range slices.Sorted(maps.Keys(before)) {
		if before[checkpoint] != now[checkpoint] && slices.Contains(kubelet.Checkpoints, checkpoint) {
			if err := n.Files().SetAside([]string{filepath.Join(paths.Kubelet, checkpoint)}, false); err != nil {
				return err
			}
		}
	}
	return note.Write(now)
}
