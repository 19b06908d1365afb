package node

import (
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/kubelet"
)

// knownFlags leaves out the flags that the kubelet of this version would refuse to start with.
func knownFlags(flags []kubelet.Flag, version domain.Version) []kubelet.Flag {
	removed := render.RemovedKubeletFlags(version)
	return slices.DeleteFunc(slices.Clone(flags), func(f kubelet.Flag) bool { return slices.Contains(removed, f.Name) })
}
