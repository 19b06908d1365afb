package site

import (
	"context"
	"net/netip"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/nftables"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	ConfigureSite api.Reason = "ConfigureSite"
)

type facts struct {
	*concern.Node `json:"-"`
	Steps         []string
	// OtherFirewall is firewalld or ufw, if one is active.
	OtherFirewall string
	// OwnRegistryFiles are the user's, which win over the registries section.
	OwnRegistryFiles []string
}

// Concern holds up a node that has yet to join, since kubeadm needs these settings. A member goes on.
var Concern = concern.Of[facts]{
	Name: "site", Needs: concern.Configured, Gives: concern.Fitted,
	Observe: observe, Decide: facts.decide,
	Actions: engine.Actions[facts]{ConfigureSite: facts.configure},
}

func observe(ctx context.Context, n *concern.Node) facts {
	found := facts{Node: n}
	steps := found.steps(ctx, n.Config)
	found.Steps = concern.StepNames(steps)
	return found
}

func (n facts) decide(p *engine.Plan) {
	if !n.Configured() {
		// With no config to compare with, what is there stays.
		return
	}
	if other := n.OtherFirewall; other != "" {
		p.Note("%s is active. Traffic must pass its rules too: open the cluster's ports there, or switch it off.", other)
	}
	for _, file := range n.OwnRegistryFiles {
		p.Note("%s is your own, and is used in place of that host's mirrors and CA in the registries section.", file)
	}
	if len(n.Steps) == 0 {
		return
	}
	p.Add(api.Act(ConfigureSite, "Fitting the machine to its cloud-config.").With(n.Steps))
	if !n.Joined() && n.State.Intent == nil && n.State.Restore == nil {
		p.Hold()
	}
}

func (n facts) configure(ctx context.Context) error {
	return concern.ApplySteps(ctx, n.steps(ctx, n.Config))
}

// Undo takes away all that the sections have made.
func Undo(ctx context.Context, n *concern.Node) error {
	return concern.ApplySteps(ctx, (&facts{Node: n}).steps(ctx, domain.ClusterContext{}))
}

// steps are what remains to make the machine fit config. With the zero config, they undo everything.
func (n *facts) steps(ctx context.Context, config domain.ClusterContext) []concern.Step {
	fitted := Machine{n.Machine}
	registries, overruled := fitted.Registries(containerd.HostsDir(n.Disk, containerd.UserConfig), config.Registries)
	n.OwnRegistryFiles, n.OtherFirewall = overruled, fitted.OtherFirewall()
	slices.Sort(n.OwnRegistryFiles)
	steps := slices.Concat(
		fitted.Modules(config.Node.Modules), fitted.Sysctls(config.Node.Sysctls), fitted.Firewall(ctx, config.Firewall, firewallNode(n.Node, config)),
		fitted.Hosts(config.Node.Hosts), fitted.Trust(config.CACerts), registries, fitted.StaticPods(config.Node.StaticPods))
	strict := config.StrictFileModes && n.Joined()
	steps = append(steps, fitted.KubeletUnit(strict)...)
	if n.Joined() {
		steps = append(steps, fitted.EncryptionConfig()...)
	}
	if strict && n.State.Change == nil {
		// Not during a change, whose rollback compares this file.
		steps = append(steps, fitted.KubeletCiphers()...)
	}
	if strict {
		files := n.Files()
		names := append(files.Existing(), paths.Units+"/kubelet.service", paths.Units+"/kubelet.service.d/zz-kairos-kubeadm.conf")
		if files.Layout.EtcdDir != "" {
			names = append(names, files.Layout.EtcdDir)
		}
		steps = append(steps, fitted.Modes(names)...)
	}
	return steps
}

func firewallNode(n *concern.Node, config domain.ClusterContext) nftables.Node {
	node := nftables.Node{
		ControlPlane: config.Role.IsControlPlane(), APIPort: config.APIPort(), MetricsPort: config.Metrics.PublicPort(),
		MetalLB: config.LoadBalancer != nil, Management: config.Management,
	}
	if running, err := netip.ParseAddrPort(n.Found.APIAddress); err == nil {
		// The file may leave out a port that the node was built with.
		node.APIPort = int(running.Port())
	}
	pods := config.Kubeadm.Cluster.Text("networking", "podSubnet")
	if pods == "" && n.State.Member != nil {
		// A control plane knows the cluster's, whatever its file leaves out.
		pods = n.State.Member.Applied.Cluster.Text("networking", "podSubnet")
	}
	node.PodRanges = domain.Ranges(pods)
	return node
}

// GuardBoot puts the firewall and the endpoint's name in place before the kubelet starts anything.
func GuardBoot(ctx context.Context, n *concern.Node) error {
	if n.Config.Role == "" {
		return nil
	}
	fitted := Machine{n.Machine}
	return concern.ApplySteps(ctx, append(fitted.Firewall(ctx, n.Config.Firewall, firewallNode(n, n.Config)), fitted.Hosts(n.Config.Node.Hosts)...))
}
