package concern

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/settings"
)

const (
	kubeletPatchTarget = "kubeletconfiguration"
	// ownKubeletPatch sorts before the user's patch files, so that they win.
	ownKubeletPatch = kubeletPatchTarget + "#cloud-config+merge.json"
)

// UserPatches is the directory that a config names, or "".
func UserPatches(config domain.ClusterContext) string {
	return config.NodeDocument().Text("patches", "directory")
}

// HashPatches fingerprints the files in dir by the component that kubeadm applies them to.
func (n *Node) HashPatches(dir string) map[part.Name]string {
	targets := map[string]part.Name{kubeletPatchTarget: part.Kubelet}
	for _, component := range part.StaticPods {
		targets[string(component)] = component
	}
	hashes := map[part.Name]string{}
	entries, _ := n.Disk.ReadDir(dir)
	for _, entry := range entries {
		for prefix, component := range targets {
			if strings.HasPrefix(entry.Name(), prefix) {
				content := n.Disk.Content(filepath.Join(dir, entry.Name()))
				hashes[component] = fingerprint.Of([]string{hashes[component], entry.Name(), string(content)})
			}
		}
	}
	return hashes
}

// PatchDirectory is the directory to give kubeadm, or "". A worker's own
// kubeletConfiguration goes in as a patch, since kubeadm takes the rest from the cluster.
func (n *Node) PatchDirectory(config domain.ClusterContext) (string, error) {
	own, users := settings.OwnKubelet(config), UserPatches(config)
	if len(own) == 0 {
		return users, nil
	}
	if err := n.Disk.RemoveAll(paths.Patches); err != nil {
		return "", err
	}
	patch, err := json.Marshal(own)
	if err != nil {
		return "", err
	}
	if err := n.Disk.Write(filepath.Join(paths.Patches, ownKubeletPatch), patch, 0o600); err != nil || users == "" {
		return paths.Patches, err
	}
	entries, err := n.Disk.ReadDir(users)
	if err != nil {
		return "", fmt.Errorf("patches.directory: %w", err)
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			if err := n.Disk.Copy(filepath.Join(users, entry.Name()), filepath.Join(paths.Patches, entry.Name())); err != nil {
				return "", err
			}
		}
	}
	return paths.Patches, nil
}
