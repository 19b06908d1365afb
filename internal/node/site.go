package node

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/nftables"
	"kairos-kubeadm/internal/host"
	"kairos-kubeadm/internal/site"
)

// siteSteps are what remains to make the machine fit config. With the zero config, they undo everything.
func (s *step) siteSteps(ctx context.Context, config domain.ClusterContext) []host.Step {
	fitted := site.Machine{Machine: s.machine}
	registries, overruled := fitted.Registries(containerd.HostsDir(s.machine.Disk, containerd.UserConfig), config.Registries)
	s.Site.OwnRegistryFiles, s.Site.OtherFirewall = overruled, fitted.OtherFirewall()
	slices.Sort(s.Site.OwnRegistryFiles)
	steps := slices.Concat(
		fitted.Modules(config.Node.Modules), fitted.Sysctls(config.Node.Sysctls), fitted.Firewall(ctx, config.Firewall, s.firewallNode(config)),
		fitted.Hosts(config.Node.Hosts), fitted.Trust(config.CACerts), registries, fitted.StaticPods(config.Node.StaticPods))
	strict := config.StrictFileModes && s.Joined()
	steps = append(steps, fitted.KubeletUnit(strict)...)
	if s.Joined() {
		steps = append(steps, fitted.EncryptionConfig()...)
	}
	if strict && s.State.Change == nil {
		// Not during a change, whose rollback compares this file.
		steps = append(steps, fitted.KubeletCiphers()...)
	}
	if strict {
		files := s.files()
		names := append(files.Existing(), paths.Units+"/kubelet.service", paths.Units+"/kubelet.service.d/zz-kairos-kubeadm.conf")
		if files.Layout.EtcdDir != "" {
			names = append(names, files.Layout.EtcdDir)
		}
		steps = append(steps, fitted.Modes(names)...)
	}
	return steps
}

func (s *step) firewallNode(config domain.ClusterContext) nftables.Node {
	node := nftables.Node{ControlPlane: config.Role.IsControlPlane(), APIPort: config.APIPort(), MetricsPort: config.Metrics.PublicPort()}
	if running, err := netip.ParseAddrPort(s.Disk.APIAddress); err == nil {
		// The file may leave out a port that the node was built with.
		node.APIPort = int(running.Port())
	}
	pods := config.Kubeadm.Cluster.Text("networking", "podSubnet")
	if pods == "" && s.State.Member != nil {
		// A control plane knows the cluster's, whatever its file leaves out.
		pods = s.State.Member.Applied.Cluster.Text("networking", "podSubnet")
	}
	for text := range strings.SplitSeq(pods, ",") {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			node.PodRanges = append(node.PodRanges, prefix.Masked())
		}
	}
	return node
}

func (s *step) observeSite(ctx context.Context) {
	for _, change := range s.siteSteps(ctx, s.config) {
		s.Site.Steps = append(s.Site.Steps, change.Name)
	}
}

func (s *step) configureSite(ctx context.Context) error {
	return host.Apply(ctx, s.siteSteps(ctx, s.config))
}

// guardBoot puts the firewall and the endpoint's name in place before the kubelet starts anything.
func (s *step) guardBoot(ctx context.Context) error {
	if s.config.Role == "" {
		return nil
	}
	fitted := site.Machine{Machine: s.machine}
	return host.Apply(ctx, append(fitted.Firewall(ctx, s.config.Firewall, s.firewallNode(s.config)), fitted.Hosts(s.config.Node.Hosts)...))
}
