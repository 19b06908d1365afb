// Package host gives the kernel what Kubernetes needs: modules, sysctls and no swap.
package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kairos-kubeadm/internal/machine"
)

// Needs vary from cluster to cluster.
type Needs struct {
	// IPv6 forwarding is only for clusters that use it, since it stops a host from taking router advertisements.
	IPv6     bool
	KeepSwap bool
}

// Step is one change to the host.
type Step struct {
	Name  string
	Apply func(context.Context) error
}

// Steps are the changes that the host still needs. It changes nothing.
func Steps(m machine.Machine, needs Needs) []Step {
	read := func(path string) (string, bool) {
		data, err := m.Disk.ReadFile(path)
		return strings.TrimSpace(string(data)), err == nil
	}
	var steps []Step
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
			steps = append(steps, Step{"set " + key, func(context.Context) error { return m.Disk.Overwrite(path, []byte("1"), 0o644) }})
		}
	}
	// The first line is a heading.
	if swaps, _ := read("/proc/swaps"); strings.Contains(swaps, "\n") && !needs.KeepSwap {
		steps = append(steps, run(m, "turn swap off", "swapoff", "--all"))
	}
	return steps
}

func run(m machine.Machine, name, program string, args ...string) Step {
	return Step{name, func(ctx context.Context) error {
		_, err := m.Run(ctx, program, args...)
		return err
	}}
}

// Apply makes every change that it can, and reports the rest.
func Apply(ctx context.Context, steps []Step) (failures error) {
	for _, step := range steps {
		if err := step.Apply(ctx); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", step.Name, err))
		}
	}
	return failures
}

// Prepare applies the Steps.
func Prepare(ctx context.Context, m machine.Machine, needs Needs) error {
	first := Steps(m, needs)
	err := Apply(ctx, first)
	// A module brings sysctls of its own.
	return errors.Join(err, Apply(ctx, slices.DeleteFunc(Steps(m, needs), func(step Step) bool {
		return slices.ContainsFunc(first, func(tried Step) bool { return tried.Name == step.Name })
	})))
}
