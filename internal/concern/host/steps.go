package host

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/machine"
)

// Needs vary from cluster to cluster.
type Needs struct {
	// IPv6 forwarding is only for clusters that use it, since it stops a host from taking router advertisements.
	IPv6     bool
	KeepSwap bool
}

// Steps are the changes that the host still needs. It changes nothing.
func Steps(m machine.Machine, needs Needs) []concern.Step {
	read := func(path string) (string, bool) {
		data, err := m.Disk.ReadFile(path)
		return strings.TrimSpace(string(data)), err == nil
	}
	var steps []concern.Step
	// A module may be built in, so look for what it provides.
	if filesystems, _ := read("/proc/filesystems"); !strings.Contains(filesystems, "overlay") {
		steps = append(steps, run(m, "load overlay", "modprobe", "overlay"))
	}
	if _, loaded := read("/proc/sys/net/bridge/bridge-nf-call-iptables"); !loaded {
		steps = append(steps, run(m, "load br_netfilter", "modprobe", "br_netfilter"))
	}
	sysctls := []string{"net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables", "net.bridge.bridge-nf-call-ip6tables"}
	if needs.IPv6 {
		sysctls = append(sysctls, "net.ipv6.conf.all.forwarding", "net.ipv6.conf.default.forwarding")
	}
	for _, key := range sysctls {
		path := "/proc/sys/" + strings.ReplaceAll(key, ".", "/")
		if value, exists := read(path); exists && value == "0" {
			steps = append(steps, concern.Step{Name: "set " + key, Apply: func(context.Context) error { return m.Disk.Overwrite(path, []byte("1"), 0o644) }})
		}
	}
	// The first line is a heading.
	if swaps, _ := read("/proc/swaps"); strings.Contains(swaps, "\n") && !needs.KeepSwap {
		steps = append(steps, run(m, "turn swap off", "swapoff", "--all"))
	}
	return steps
}

func run(m machine.Machine, name, program string, args ...string) concern.Step {
	return concern.Step{Name: name, Apply: func(ctx context.Context) error {
		_, err := m.Run(ctx, program, args...)
		return err
	}}
}

// Prepare applies the steps that the node needs.
func Prepare(ctx context.Context, n *concern.Node) error {
	m, needs := n.Machine, needsOf(n)
	first := Steps(m, needs)
	err := concern.ApplySteps(ctx, first)
	// A module brings sysctls of its own.
	return errors.Join(err, concern.ApplySteps(ctx, slices.DeleteFunc(Steps(m, needs), func(step concern.Step) bool {
		return slices.ContainsFunc(first, func(tried concern.Step) bool { return tried.Name == step.Name })
	})))
}
