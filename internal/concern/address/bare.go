package address

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/iproute"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/retry"
)

// Actions.
const (
	RouteServices   api.Reason = "RouteServices"
	AnnounceAddress api.Reason = "AnnounceAddress"
)

// ofPods matches the interfaces that network plugins, kube-proxy and container engines make.
var ofPods = regexp.MustCompile(`^(cni|flannel|cali|vxlan|tunl|cilium|lxc|kube-|docker|podman|veth|nodelocaldns|wireguard\.cali)`)

// withoutRoute is the address for a machine that has no default route: the one that it had, or else its only one. It is nil if the config names one.
func withoutRoute(all []Address, config domain.ClusterContext, known []netip.Addr) []Address {
	fits := slices.DeleteFunc(slices.Clone(all), func(a Address) bool {
		return a.Addr().Is4() != families(config)[0] || a.Fleeting || floats(a, config) || ofPods.MatchString(a.Interface)
	})
	if len(config.NodeAddresses()) > 0 {
		return nil
	} else if had := Among(fits, known...); had != nil || len(fits) != 1 {
		return had
	}
	return fits
}

type bare struct {
	*concern.Node `json:"-"`
	// Device is the interface that needs a route to the Services, or "".
	Device string
	// Unknown says that the Node shows none of this machine's addresses.
	Unknown bool
}

// Bare makes up for a missing default route.
var Bare = concern.Of[bare]{
	Name: "bare network", Needs: concern.ClusterReadable, Observe: observeBare, Decide: bare.decide,
	Actions: engine.Actions[bare]{RouteServices: bare.route, AnnounceAddress: bare.announce},
}

func observeBare(_ context.Context, n *concern.Node) bare {
	found := bare{Node: n, Unknown: n.Address.Only.IsValid() && n.Cluster.Node != nil && !shows(*n.Cluster.Node, n.Machine)}
	for _, server := range n.Cluster.Live.Kubelet.Texts("clusterDNS") {
		// It stands for the range, which a worker's file need not have. A cache on the node is no Service.
		if address, err := netip.ParseAddr(server); err == nil && address.IsGlobalUnicast() && !n.Network.Routable(address) {
			found.Device = n.Address.Interface
			for _, own := range Among(addresses(n.Machine), given(n.Config)...) {
				found.Device = cmp.Or(found.Device, own.Interface)
			}
		}
	}
	return found
}

func given(config domain.ClusterContext) (all []netip.Addr) {
	for _, text := range config.NodeAddresses() {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func shows(node corev1.Node, m machine.Machine) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(address corev1.NodeAddress) bool { return m.HasAddress(address.Address) })
}

func (n bare) decide(p *engine.Plan) {
	if n.Device != "" {
		p.Add(api.Act(RouteServices, "Adding a route to the Services, since the machine has no default route."))
	}
	if n.Unknown && n.Kubelet.Error == "" {
		p.Add(api.Act(AnnounceAddress, "Restarting the kubelet at %s, which it cannot find without a default route; pods keep running.", n.Address.Only))
	}
}

// route is needed because the kernel refuses a connection that has none before kube-proxy's rules see it.
func (n bare) route(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error {
		cluster, err := client.ClusterConfiguration(ctx)
		for _, services := range domain.Ranges(cluster.Text("networking", "serviceSubnet")) {
			if !n.Network.Routable(services.Addr().Next()) {
				err = errors.Join(err, iproute.Add(ctx, n.Machine, services, n.Device))
			}
		}
		return err
	})
}

func (n bare) announce(ctx context.Context) error {
	if err := n.Units().Restart(ctx, systemd.Kubelet); err != nil {
		return err
	}
	n.KeepReadingNode()
	return n.WithOwnAPI(func(client *kube.Client) error {
		return retry.Until(ctx, time.Minute, time.Second, func(ctx context.Context) error {
			node, err := client.Node(ctx, n.Name())
			if err == nil && !shows(node, n.Machine) {
				err = errors.New("the Node shows none of this machine's addresses; see `journalctl -t kubelet`")
			}
			return err
		})
	})
}
