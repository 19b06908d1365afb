package node

import (
	"context"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/report/doctor"
)

// Doctor checks this machine against a cloud-config. It changes nothing.
func (n *Node) Doctor(ctx context.Context, desired domain.Desired) []doctor.Finding {
	s := n.look(ctx, desired)
	s.observeSite(ctx)
	s.observeCertificates()
	found := doctor.Machine{Facts: s.Facts, Desired: desired, Config: s.config, Images: map[string]bool{}}
	if s.config.Role != "" {
		if entrance, result := s.knock(ctx, ""); entrance != nil {
			found.Entry.Door = discovery.DoorOurs
			found.Entry.Kubelet, _ = entrance.client.KubeletConfiguration(ctx) // The file's stands in for it.
			entrance.client.Close()
		} else {
			found.Entry = plan.Entry{Door: result.Door, Error: errorText(result.Err)}
		}
	}
	if found.Entry.Kubelet == nil {
		found.Entry.Kubelet = s.config.Kubeadm.Kubelet
	}
	// Before containerd has started, what the archives would bring counts.
	if present, err := s.runtime().Images(ctx); err == nil {
		found.Images = present
	}
	for _, archive := range s.archives() {
		if _, imported := s.State.Archives[archive.Path]; !imported || len(found.Images) == 0 {
			for _, tag := range containerd.Tags(s.machine.Disk, archive.Path) {
				found.Images[tag] = true
			}
		}
	}
	found.NeededImages, _ = kubeadm.Images(ctx, s.machine, s.Version, s.clusterDocument().Text("imageRepository"))
	controllers := s.machine.Disk.Content("/sys/fs/cgroup/cgroup.controllers")
	found.Cgroup2Controllers = strings.Fields(string(controllers))
	return doctor.Examine(ctx, found)
}
