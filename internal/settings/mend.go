package settings

import (
	"slices"

	"kairos-kubeadm/domain"
)

// Mend lays over the cluster's settings those changes of a control plane's file that can free an upgrade: to a flag or a
// feature gate that the cluster has, to etcd's image, and to failCgroupV1. They cannot be tried first, so all else waits.
func Mend(in Input) (Shared, error) {
	base, _ := proposalBase(in)
	if base == nil {
		return in.Live, nil
	}
	before, err := in.render(*base)
	if err != nil {
		return in.Live, err
	}
	after, err := in.render(in.File)
	if err != nil {
		return in.Live, err
	}
	cluster, _ := screen(in.Live.Cluster, Diff(before.Cluster, after.Cluster))
	return Shared{
		Cluster:   mend(in.Live.Cluster, cluster),
		Kubelet:   mend(in.Live.Kubelet, Diff(before.Kubelet, after.Kubelet)),
		KubeProxy: mend(in.Live.KubeProxy, Diff(before.KubeProxy, after.KubeProxy)),
	}, nil
}

func mend(live domain.Document, edits []Edit) domain.Document {
	if live == nil {
		return nil
	}
	return Apply(live, slices.DeleteFunc(edits, func(edit Edit) bool {
		if key := edit.Key(); key == "etcd.local.imageTag" || key == "failCgroupV1" {
			return false
		}
		present := len(Diff(live, Apply(live, []Edit{{Path: edit.Path, Item: edit.Item}}))) > 0
		return !present || !slices.Contains(edit.Path, "extraArgs") && !slices.Contains(edit.Path, "featureGates")
	}))
}
