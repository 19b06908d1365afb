package addons

import (
	"context"
	"slices"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/driver/nftables"
	"kairos-kubeadm/internal/engine"
)

// Blocks of a machine that does not fit a built-in add-on.
const (
	VolumesNotKept    api.Reason = "VolumesNotKept"
	LoadBalancerClash api.Reason = "LoadBalancerClash"
)

// Fit is what keeps the built-in add-ons from working on one machine, of any role.
type Fit struct {
	// VolatilePath is storage.local.path, if a reboot clears it.
	VolatilePath string
	// TakenAddress is one of the machine's own that a Service may get too.
	TakenAddress string
	// NoPolicies says that the kernel cannot hand packets to kube-network-policies.
	NoPolicies bool
	// OtherCNI is a file that containerd takes in place of Flannel's.
	OtherCNI string
}

// Machine holds nothing up.
func Machine() concern.Rule {
	// The kernel does not change while the service runs.
	var asked, cannotQueue bool
	observe := func(ctx context.Context, n *concern.Node) (f Fit) {
		if storage := n.Config.Storage; storage != nil && n.Disk.IsVolatile(storage.Path) {
			f.VolatilePath = storage.Path
		}
		for _, own := range n.Address.Own {
			if n.Config.LoadBalancer.Has(own.Addr()) {
				f.TakenAddress = own.Addr().String()
			}
		}
		if n.Config.Network == nil || !n.Joined() {
			return f
		}
		if !asked {
			asked, cannotQueue = true, nftables.CannotQueue(ctx, n.Machine)
		}
		if files := cniFiles(n); slices.Index(files, paths.FlannelCNI) > 0 && !manifest.IsChainedPlugin(files[0]) {
			f.OtherCNI = files[0]
		}
		f.NoPolicies = cannotQueue
		return f
	}
	return concern.Of[Fit]{Name: "built-in add-ons", Needs: concern.Configured, Observe: observe, Decide: Fit.decide}
}

func (f Fit) decide(p *engine.Plan) {
	if f.VolatilePath != "" {
		p.Add(api.Blocked(VolumesNotKept, "%s is in memory on this machine, so a reboot would lose every volume there. "+
			"Mount its disk, or set storage.local.path to a directory under /usr/local.", f.VolatilePath))
	}
	if f.TakenAddress != "" {
		p.Add(api.Blocked(LoadBalancerClash, "This machine has the address %s, which loadBalancer.addresses may give to a Service. "+
			"Take it out of that list, or give the machine another.", f.TakenAddress))
	}
	if f.NoPolicies {
		p.Note("NetworkPolicy is not enforced on this node, because its kernel lacks nft_queue. Use an image whose kernel has that module.")
	}
	if f.OtherCNI != "" {
		p.Note("This node's pods get their network from %s, and not from Flannel. If that file is left over, delete it and reboot.", f.OtherCNI)
	}
}
