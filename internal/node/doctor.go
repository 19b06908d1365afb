package node

import (
	"context"
	"os"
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
	machine := doctor.Machine{Facts: s.Facts, Desired: desired, Config: s.config, Images: map[string]bool{}}
	if s.config.Role != "" {
		if entrance, result := s.knock(ctx, ""); entrance != nil {
			machine.Entry.Door = discovery.DoorOurs
			machine.Entry.Kubelet, _ = entrance.client.KubeletConfiguration(ctx) // The file's stands in for it.
			entrance.client.Close()
		} else {
			machine.Entry = plan.Entry{Door: result.Door, Error: errorText(result.Err)}
		}
	}
	if machine.Entry.Kubelet == nil {
		machine.Entry.Kubelet = s.config.Kubeadm.Kubelet
	}
	// Before containerd has started, what the archives would bring counts.
	if present, err := s.runtime().Images(ctx); err == nil {
		machine.Images = present
	}
	for _, archive := range s.archives() {
		if _, imported := s.State.Archives[archive.Path]; !imported || len(machine.Images) == 0 {
			for _, tag := range containerd.Tags(archive.Path) {
				machine.Images[tag] = true
			}
		}
	}
	machine.NeededImages, _ = kubeadm.Images(ctx, s.Version, s.clusterDocument().Text("imageRepository"))
	controllers, _ := os.ReadFile("/sys/fs/cgroup/cgroup.controllers")
	machine.Cgroup2Controllers = strings.Fields(string(controllers))
	return doctor.Examine(ctx, machine)
}
