package settings

import (
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
)

const historyLength = 200

// History says which files have changed the cluster's settings. The cluster keeps it.
type History struct {
	// Generation counts the changes.
	Generation int `json:"generation"`
	// Files has the fingerprints of the latest ones, oldest first.
	Files []string `json:"files,omitempty"`
	// Reached are the components that any of the changes has reached, which a node that is adopted later has missed.
	Reached []part.Name `json:"reached,omitempty"`
}

// With returns the history after file, and the changes that it made, have been published.
func (h History) With(file domain.ClusterContext, changes ...Change) History {
	files, reached := append(slices.Clone(h.Files), sharedFingerprint(file)), slices.Clone(h.Reached)
	for _, change := range changes {
		reached = append(reached, change.Reaches...)
	}
	slices.Sort(reached)
	return History{Generation: h.Generation + 1, Files: files[max(0, len(files)-historyLength):], Reached: slices.Compact(reached)}
}

// missed is what a node that knows nothing of the history must make anew.
func (h History) missed(controlPlane bool) []Change {
	own := slices.DeleteFunc(slices.Clone(h.Reached), func(c part.Name) bool { return c == part.KubeProxy || !controlPlane && c != part.Kubelet })
	if len(own) == 0 {
		return nil
	}
	return []Change{{"settings from before this node was adopted", own}}
}

// publishedSince reports whether, and when, another node has published file after
// generation. Such a file is old news, and later changes may have replaced it.
func (h History) publishedSince(generation int, file domain.ClusterContext) (at int, published bool) {
	newer := min(max(0, h.Generation-generation), len(h.Files))
	i := slices.Index(h.Files[len(h.Files)-newer:], sharedFingerprint(file))
	return h.Generation - newer + i + 1, i >= 0
}

func sharedFingerprint(file domain.ClusterContext) string {
	cluster := file.Kubeadm.Cluster.Clone()
	cluster.Delete("kubernetesVersion")
	return fingerprint.Of([]domain.Document{cluster, file.Kubeadm.Kubelet.Clone(), file.Kubeadm.KubeProxy.Clone()})
}
