package settings

import (
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
)

const revisionLength = 6

// RevisionOf stands for the settings that a node is made from: a ClusterConfiguration, which a worker lacks, and the kubelets'.
// It follows the content, so that it also changes with a ConfigMap that is edited by hand. It is "" without settings.
func RevisionOf(cluster, kubelet domain.Document) string {
	short := func(document domain.Document) string { return fingerprint.Of(Diff(nil, document))[:revisionLength] }
	switch {
	case kubelet == nil:
		return ""
	case cluster == nil:
		return short(kubelet)
	}
	return short(cluster) + "-" + short(kubelet)
}

// RevisionOfFile stands for a node's own `cluster:` block.
func RevisionOfFile(file domain.ClusterContext) string { return fingerprint.Of(file)[:revisionLength] }

// Elsewhere lists what other nodes restart once shared is published in the place of s.
func (s Shared) Elsewhere(shared Shared) (reaches []part.Name) {
	for _, change := range (Node{Cluster: s.Cluster, Kubelet: s.Kubelet}).changesTo(Node{Cluster: shared.Cluster, Kubelet: shared.Kubelet}) {
		reaches = append(reaches, change.Reaches...)
	}
	if len(Diff(s.KubeProxy, shared.KubeProxy)) > 0 {
		reaches = append(reaches, part.KubeProxy)
	}
	slices.Sort(reaches)
	return slices.Compact(reaches)
}
