package concern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/refusal"
	"kairos-kubeadm/internal/driver/staticpod"
)

// Before a change, its programs are asked whether they take their settings.

// verdict remembers a check that starts programs, since an action that waits is tried every few seconds.
type verdict struct {
	refusal *api.Decision
	until   time.Time
}

// Judge runs check once for each set of inputs, and again after a while, as the cause may lie in none of them.
// A check that fails is not remembered.
func (n *Node) Judge(inputs string, check func() error) error {
	maps.DeleteFunc(n.memory.verdicts, func(_ string, v verdict) bool { return time.Now().After(v.until) })
	key := fingerprint.Of([]string{inputs, fingerprint.Of(n.Config), fingerprint.Of(n.HashPatches(UserPatches(n.Config))), n.Goal()})
	known, found := n.memory.verdicts[key]
	if !found {
		err := check()
		if known.refusal, _ = errors.AsType[*api.Decision](err); err != nil && known.refusal == nil {
			return err
		}
		known.until = time.Now().Add(10 * time.Minute)
		n.memory.verdicts[key] = known
	}
	if known.refusal != nil {
		return known.refusal
	}
	return nil
}

// Preview returns the static pods that this control plane would get from a ClusterConfiguration.
func (n *Node) Preview(ctx context.Context, cluster domain.Document) (render.Documents, map[part.Name]staticpod.Pod, error) {
	documents, err := n.PhaseDocuments(n.Config, cluster, nil)
	if err != nil {
		return documents, nil, err
	}
	pods, err := n.Kubeadm().Manifests(ctx, documents)
	return documents, pods, err
}

// RefusalOf has a pod's program read its flags and gates, which all of them do before they print their version.
func (n *Node) RefusalOf(ctx context.Context, pod staticpod.Pod, documents render.Documents) string {
	image, err := n.EnsureImage(ctx, pod.Image(), documents)
	// The kubelet would put variables in place of these.
	line := slices.DeleteFunc(pod.Command(), func(argument string) bool { return strings.Contains(argument, "$(") })
	empty := paths.Run + "/empty"
	if err = errors.Join(err, n.Disk.MakeDirs(empty, 0o700)); err != nil || len(line) == 0 {
		n.Log.Warnf("The flags of %s go unchecked: %v", pod.Name, err)
		return ""
	}
	bounded, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return refusal.In(n.Runtime().Run(bounded, image, empty, line[0], append(line[1:], "--version")...))
}

// EnsureImage returns the runtime's name for image.
func (n *Node) EnsureImage(ctx context.Context, image string, documents render.Documents) (string, error) {
	found, err := n.Runtime().Find(ctx, image)
	if found != "" || err != nil {
		return found, err
	}
	n.Progress("Pulling the control plane's images.")
	if err := n.Kubeadm().RunWith(ctx, documents, "config", "images", "pull"); err != nil {
		return "", fmt.Errorf("this node lacks %s and cannot pull it: %w", image, err)
	}
	found, err = n.Runtime().Find(ctx, image)
	return cmp.Or(found, image), err
}
