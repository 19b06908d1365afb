package node

import (
	"cmp"
	"context"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/host"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// Observe reads the desired state and looks at the node.
func (n *Node) Observe(ctx context.Context) (domain.Desired, plan.Facts) {
	desired := n.ReadDesired()
	return desired, n.Facts(ctx, desired)
}

// Facts looks at the node and its cluster with desired in mind. It changes nothing.
func (n *Node) Facts(ctx context.Context, desired domain.Desired) plan.Facts {
	s := n.look(ctx, desired)
	if s.StateError != "" {
		return s.Facts
	}
	for _, change := range host.Steps(s.machine, s.hostNeeds()) {
		s.HostSteps = append(s.HostSteps, change.Name)
	}
	s.observeSite(ctx)
	s.observeRuntime(ctx)
	s.observeVIP(ctx)
	s.observeCertificates()
	switch {
	case s.Joined() && s.State.Member == nil:
		s.observeKubelet(ctx)
	case s.Joined():
		s.observeKubelet(ctx)
		s.observeMember(ctx)
		s.observeBackups(ctx)
		if s.Disk.ControlPlane == machine.Yes && s.Member.APIError == "" {
			s.observeAddons(ctx)
			s.observeGitOps(ctx)
			s.observeHub(ctx)
		}
	case desired.Cluster != nil && !s.Held && (s.State.Intent == nil || s.State.Intent.Cluster.Role == domain.RoleInit):
		s.observeEntry(ctx)
	}
	return s.Facts
}

// look gathers the facts that need only files and kubeadm's version.
func (n *Node) look(ctx context.Context, desired domain.Desired) *step {
	s := &step{Node: n, progress: func(message string) { n.log.Info(message) }}
	stored, err := state.File.Load(s.machine.Disk)
	s.State, s.StateError = stored, errorText(err)
	s.Hostname = s.machine.Network.Hostname()
	s.Now, s.CgroupV1 = time.Now(), s.machine.Disk.Exists("/sys/fs/cgroup/cgroup.controllers") == machine.No
	s.Disk = s.observeDisk(stored, *cmp.Or(desired.Cluster, stored.LastGood(), &domain.ClusterContext{}))
	n.bareConfig = domain.ClusterContext{RootPath: desired.RootPath, SpectroContainerd: desired.SpectroContainerd}
	s.config = *cmp.Or(plan.Effective(desired, s.Facts), &n.bareConfig)
	// Set for the whole process, since kubeadm and containerd look up programs too.
	s.machine.Programs.SearchIn(paths.SearchPath(s.config.RootPath))
	if n.version.IsZero() {
		n.version, err = kubeadm.Version(ctx, s.machine)
		s.VersionError = errorText(err)
	}
	s.Version = n.version
	s.chooseAddresses()
	s.Held = s.machine.Disk.Exists(paths.ResetHold) == machine.Yes
	return s
}

func (s *step) hostNeeds() host.Needs {
	running, _ := kubelet.ReadConfig(s.machine.Disk, paths.KubeletConfig)
	return host.Needs{
		IPv6:     strings.Contains(s.config.ServiceSubnet()+s.config.Kubeadm.Cluster.Text("networking", "podSubnet")+s.config.Endpoint.Host+s.nodeIP(), ":"),
		KeepSwap: s.config.Kubeadm.Kubelet.Get("failSwapOn") == false || running.FailSwapOn != nil && !*running.FailSwapOn,
	}
}

func (s *step) prepareHost(ctx context.Context) error {
	return host.Prepare(ctx, s.machine, s.hostNeeds())
}

func (s *step) observeKubelet(ctx context.Context) {
	program, err := s.kubeletProgram(ctx)
	s.Kubelet = s.observeUnit(ctx, systemd.Kubelet, program, err)
	if s.Kubelet.Error == "" {
		s.Kubelet.Error = errorText(s.checkKubelet(ctx))
	}
}
