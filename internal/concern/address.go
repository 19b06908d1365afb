package concern

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Address is the node's, or what is wrong with it.
type Address struct {
	// Chosen are those that the node section has chosen, if it does.
	Chosen []netip.Prefix
	// Missing is why the node section's choice cannot be met.
	Missing string
	// Kept says that a member goes on at the address that it had, because the node section's choice is Missing or is Now.
	Kept bool
	// Own are the addresses in use, if they are all as they should be.
	Own []netip.Prefix
	// Only is the one to use on a machine with no default route, where kubeadm and the kubelet would find none.
	Only netip.Addr
	// Interface has the first of Own.
	Interface string
	// Was is the address that a control plane was built with and does not use any more; Now, if known, has taken its place.
	Was, Now string
}

// NoAddress reports whether the kubelet has no address to start with.
func (a Address) NoAddress() bool { return a.Missing != "" && !a.Kept }

// NodeIP is the kubelet's flag for the chosen addresses, or "".
func (n *Node) NodeIP() string {
	texts := make([]string, len(n.Address.Chosen))
	for i, address := range n.Address.Chosen {
		texts[i] = address.Addr().String()
	}
	return strings.Join(texts, ",")
}

// Environ is the user's env as a sorted list of NAME=value. With a proxy, this node's own network is kept from it.
func (n *Node) Environ() []string {
	return n.Config.Environ(func() (direct []string) {
		own := n.Address.Own
		if own == nil {
			// So that a route that comes and goes restarts nothing.
			own = n.State.Addresses
		}
		for _, prefix := range own {
			direct = append(direct, prefix.Addr().String(), prefix.Masked().String())
		}
		return append(direct, n.Name(), n.Endpoint().Host)
	})
}

// IsThisMachine reports whether a name or an address stands for this machine.
func (n *Node) IsThisMachine(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	addresses, _ := n.Network.Lookup(ctx, name)
	return slices.ContainsFunc(addresses, n.HasAddress)
}

// The ports that show whether a machine still runs as a node.
const (
	KubeletPort  = 10250
	EtcdPeerPort = 2380
)

// Answers reports whether something accepts connections at host and port.
func (n *Node) Answers(ctx context.Context, address string, port int) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return n.Network.Reach(ctx, net.JoinHostPort(address, strconv.Itoa(port))) == nil
}
