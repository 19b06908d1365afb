package kubelet

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

// Actions.
const (
	SetResolver api.Reason = "SetResolver"
)

// CoreDNS does not start without a server to forward to. So on a machine that has none, the kubelet gets a file of ours,
// which follows the machine's for the rest of the boot.
const (
	ownResolver = paths.Run + "/resolv.conf"
	// usedResolver is what the DNS pods on this node were started with.
	usedResolver = ownResolver + ".used"
	// nowhere has no interface, so a question to it fails at once and leaves no machine.
	nowhere = "\nnameserver fe80::1\n"
)

var nameServer = regexp.MustCompile(`(?m)^\s*nameserver\s+\S`)

// wantedResolver is the content for our file, or nil if none is needed.
func wantedResolver(n *concern.Node) []byte {
	config, found := kubelet.ReadConfig(n.Disk, paths.KubeletConfig)
	source := *cmp.Or(config.ResolvConf, new("/etc/resolv.conf"))
	flags, _ := kubelet.ReadFlags(n.Disk, paths.KubeletFlags) // The kubelet's own concern says why.
	content, err := n.Disk.ReadOptional(source)
	switch {
	case !found || source == "" || err != nil || slices.ContainsFunc(flags, func(flag kubelet.Flag) bool { return flag.Name == "resolv-conf" }):
		return nil
	case !nameServer.Match(content):
		return append(content, nowhere...)
	case n.Disk.Exists(ownResolver) == machine.Yes:
		return content
	}
	return nil
}

// provideResolver is for the kubelet's first start in a boot, before which there are no pods.
func provideResolver(_ context.Context, n *concern.Node) error {
	wanted := wantedResolver(n)
	if wanted == nil || n.Launched(string(part.Kubelet)) != machine.No {
		return nil
	}
	return errors.Join(n.Disk.Write(ownResolver, wanted, 0o644), n.Disk.Write(usedResolver, wanted, 0o644))
}

type resolver struct {
	*concern.Node `json:"-"`
	Wanted, Used  string
}

// Resolver keeps that file in step, as when a name server arrives late.
var Resolver = concern.Of[resolver]{
	Name: "resolver", Needs: concern.KubeletStarted,
	Observe: func(_ context.Context, n *concern.Node) resolver {
		return resolver{n, string(wantedResolver(n)), string(n.Disk.Content(usedResolver))}
	},
	Decide: resolver.decide, Actions: engine.Actions[resolver]{SetResolver: resolver.set},
}

func (n resolver) decide(p *engine.Plan) {
	if strings.HasSuffix(n.Wanted, nowhere) {
		p.Note("This machine has no name server, so the DNS pods on it find only the cluster's own names.")
	}
	if n.Wanted != "" && n.Wanted != n.Used {
		p.Add(api.Act(SetResolver, "Restarting the DNS pods on this node, since its name servers have changed."))
	}
}

func (n resolver) set(ctx context.Context) error {
	if err := n.Disk.Write(ownResolver, []byte(n.Wanted), 0o644); err != nil {
		return err
	}
	if n.Used == "" {
		// It was started without the file.
		if err := n.Units().Restart(ctx, systemd.Kubelet); err != nil {
			return err
		}
	}
	key, value, _ := strings.Cut(kube.DNSPods, "=")
	if err := n.Runtime().StopPodsWith(ctx, key, value); err != nil {
		return err
	}
	return n.Disk.Write(usedResolver, []byte(n.Wanted), 0o644)
}
