package settings

import (
	"slices"
	"strings"

	"kairos-kubeadm/domain"
)

// Correction is what an upgrade takes from a control plane's file.
type Correction struct {
	// Shared are the cluster's settings with it, and Accepted the file that last took effect with it.
	// So a later change to the file, or its undoing, counts from there.
	Shared   Shared
	Accepted domain.ClusterContext
}

// Mend picks those changes of a control plane's file that can free an upgrade: to a flag that is in use, a feature gate,
// etcd's image, and failCgroupV1. They cannot be tried first, so all else waits. With kubeletsOnly, so do the control plane's.
func Mend(in Input, kubeletsOnly bool) (Correction, error) {
	none := Correction{in.Live, in.Accepted}
	if _, published := in.History.publishedSince(in.Generation, in.File); published && !in.Adopted {
		return none, nil
	}
	before, err := in.render(in.Accepted)
	if err != nil {
		return none, err
	}
	after, err := in.render(in.File)
	if err != nil {
		return none, err
	}
	var cluster []Edit
	if !kubeletsOnly {
		cluster, _ = screen(in.Live.Cluster, Diff(before.Cluster, after.Cluster))
	}
	c, file := none, in.File.Kubeadm
	accepted := &c.Accepted.Kubeadm
	for _, part := range []struct {
		edits          []Edit
		live, accepted *domain.Document
		file           domain.Document
	}{
		{cluster, &c.Shared.Cluster, &accepted.Cluster, file.Cluster},
		{Diff(before.Kubelet, after.Kubelet), &c.Shared.Kubelet, &accepted.Kubelet, file.Kubelet},
		{Diff(before.KubeProxy, after.KubeProxy), &c.Shared.KubeProxy, &accepted.KubeProxy, file.KubeProxy},
	} {
		taken := slices.DeleteFunc(part.edits, func(edit Edit) bool { return !in.mayFree(edit) })
		if len(taken) == 0 || *part.live == nil {
			continue
		}
		*part.live = Apply(*part.live, taken)
		*part.accepted = Apply(*part.accepted, slices.DeleteFunc(Diff(*part.accepted, part.file), func(edit Edit) bool {
			return !slices.ContainsFunc(taken, func(other Edit) bool { return other.place() == edit.place() })
		}))
	}
	return c, nil
}

// place is the same for a flag in v1beta3's mapping and in v1beta4's list.
func (e Edit) place() string {
	return strings.TrimSuffix(strings.Join(e.Path, ".")+"."+e.Item, ".")
}

func (in Input) mayFree(edit Edit) bool {
	if place := edit.place(); place == "etcd.local.imageTag" || place == "failCgroupV1" ||
		slices.Contains(edit.Path, "featureGates") || strings.HasSuffix(place, ".extraArgs.feature-gates") {
		return true
	}
	has := func(cluster domain.Document) bool {
		return len(Diff(cluster, Apply(cluster, []Edit{{Path: edit.Path, Item: edit.Item}}))) > 0
	}
	// A new flag may need a volume or a file. One that the node still runs with may be put back.
	return slices.Contains(edit.Path, "extraArgs") && (has(in.Live.Cluster) || has(in.Applied.Cluster))
}
