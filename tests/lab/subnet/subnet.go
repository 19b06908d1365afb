// Package subnet is the lab's address plan.
package subnet

import "net/netip"

// Bits is the prefix length of the nodes' network.
const Bits = 24

var (
	// Hub is the address of the bridge, which is also the nodes' gateway to nowhere.
	Hub = netip.MustParseAddr("192.0.2.1")
	// OtherHub is the same on a second network, which a site can be renumbered into.
	OtherHub = netip.MustParseAddr("203.0.113.1")
)

// At is the address with a last byte on the network of another.
func At(network netip.Addr, host byte) netip.Addr {
	bytes := network.As4()
	bytes[3] = host
	return netip.AddrFrom4(bytes)
}

// Gateway is the hub's address on a node's network.
func Gateway(node netip.Addr) netip.Addr { return At(node, 1) }

// Nodes lists the addresses that nodes get on a network, in order.
func Nodes(network netip.Addr) []netip.Addr {
	var all []netip.Addr
	for host := byte(11); host <= 20; host++ {
		all = append(all, At(network, host))
	}
	return all
}

// Pods returns the range of a node's pods: 10.244.N.0/24 for an address that ends in N.
func Pods(node netip.Addr) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, node.As4()[3], 0}), 24)
}
