// Package nftables writes an nftables table of our own. It filters only what is
// addressed to the machine itself, and never touches another table.
package nftables

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/beacon"
	"kairos-kubeadm/internal/machine"
)

// Table is ours, as nft names it.
const Table = "inet kairos_kubeadm"

// Remove is the script that deletes the table, whether or not it is there.
const Remove = "table " + Table + "\ndelete table " + Table + "\n"

// cniTraffic is what each CNI sends between nodes.
var cniTraffic = map[string][]string{
	"flannel": {"udp dport { 8285, 8472, 51820, 51821 }"},
	"calico":  {"tcp dport { 179, 5473 }", "udp dport { 4789, 51820, 51821 }", "meta l4proto 4"},
	"cilium":  {"tcp dport { 4240, 4244 }", "udp dport { 6081, 8472, 51871 }", "meta l4proto 50"},
}

var linkLocal = netip.MustParsePrefix("fe80::/10")

// podInterfaces are where the common CNIs deliver pods' packets. A worker may not know the pod range.
var podInterfaces = []string{"cni0", "flannel*", "cali*", "vxlan.calico", "vxlan-v6.calico", "tunl0", "lxc*", "cilium_*", "kube-bridge"}

// Node is what the rules depend on, besides the user's settings.
type Node struct {
	ControlPlane bool
	APIPort      int
	// MetricsPort is 0 unless other machines are to reach it.
	MetricsPort int
	PodRanges   []netip.Prefix
	// MetalLB says that its speakers must hear each other.
	MetalLB bool
	// Management says that the node API listens.
	Management bool
}

type chain struct{ lines []string }

func (c *chain) add(format string, args ...any) {
	c.lines = append(c.lines, fmt.Sprintf(format, args...))
}

// allow accepts what matches from sources, or from anywhere if there are none.
func (c *chain) allow(match string, sources []netip.Prefix) {
	if len(sources) == 0 {
		c.add("%s accept", match)
	}
	// A rule each, because nft refuses a set whose ranges overlap.
	for _, source := range sources {
		c.add("%s saddr %s %s accept", family(source.Addr()), source, match)
	}
}

// widened is base and more, unless base is already anywhere.
func widened(base, more []netip.Prefix) []netip.Prefix {
	if len(base) == 0 {
		return nil
	}
	return slices.Concat(base, more)
}

func ports(protocol string, p domain.Ports) string {
	if p.First == p.Last {
		return fmt.Sprintf("%s dport %d", protocol, p.First)
	}
	return fmt.Sprintf("%s dport %d-%d", protocol, p.First, p.Last)
}

// Script replaces the table in one transaction. tag comes back in the table's listing.
func Script(f domain.Firewall, node Node, tag string) string {
	return fmt.Sprintf(`%stable %s {
  chain input {
    type filter hook input priority filter; policy drop;
    iif lo accept comment %q
    %s
  }
  chain nodeports {
    type filter hook prerouting priority dstnat - 10; policy accept;
    %s
  }
}
`, Remove, Table, tag, strings.Join(input(f, node).lines, "\n    "), strings.Join(nodePorts(f, node).lines, "\n    "))
}

func input(f domain.Firewall, node Node) (c chain) {
	api := fmt.Sprint("tcp dport ", cmp.Or(node.APIPort, domain.DefaultAPIPort))
	c.add("ct state established,related accept")
	c.add("meta l4proto { icmp, icmpv6, igmp } accept")
	c.add("udp dport { 68, 546 } accept")
	if !f.CloseSSH {
		c.add("tcp dport 22 accept")
	}
	if node.ControlPlane {
		etcd := f.EtcdSources
		if len(etcd) == 0 {
			etcd = f.Sources
		}
		// Before the pods are let in, which have no business with etcd.
		c.allow("tcp dport { 2379, 2380 }", etcd)
		c.add("tcp dport { 2379, 2380 } drop")
		c.allow(api, widened(f.Sources, f.APISources))
		// VRRP, for the user's own keepalived too. Over IPv6 it comes from link-local addresses.
		c.allow("meta l4proto 112", widened(f.Sources, []netip.Prefix{linkLocal}))
	}
	c.allow("tcp dport { 10250, 10256 }", f.Sources)
	c.allow(ports("udp", domain.Ports{First: beacon.Port, Last: beacon.Port + machine.CallPorts}), widened(f.Sources, []netip.Prefix{linkLocal}))
	if node.MetricsPort != 0 {
		c.allow(fmt.Sprint("tcp dport ", node.MetricsPort), f.Sources)
	}
	if node.Management {
		c.allow(fmt.Sprint("tcp dport ", domain.ManagementPort), widened(f.Sources, f.APISources))
	}
	for _, match := range cniTraffic[f.CNI] {
		c.allow(match, f.Sources)
	}
	if node.MetalLB {
		c.allow("tcp dport 7946", f.Sources)
		c.allow("udp dport 7946", f.Sources)
	}
	// For kube-proxy in IPVS mode, and health-check NodePorts, which end here.
	for _, protocol := range []string{"tcp", "udp"} {
		c.allow(ports(protocol, f.NodePorts), widened(f.Sources, f.NodePortSources))
	}
	for _, rule := range f.Rules {
		c.allow(ports(rule.Protocol, rule.Ports), rule.Sources)
	}
	c.allowPods(f, node)
	if node.ControlPlane {
		// Or a neighbour could get past apiSources by routing the kubernetes Service's address through this node.
		c.add("%s drop", api)
	}
	// A Service whose pod is on this machine's own network. Who may use a NodePort is settled by now.
	c.add("ct status dnat accept")
	return c
}

func (c *chain) allowPods(f domain.Firewall, node Node) {
	for _, name := range podInterfaces {
		c.add("iifname %q accept", name)
	}
	// Most CNIs give a pod its node's address on the way to another node, and a pod on the host network always has it.
	if pods := slices.Concat(node.PodRanges, f.Nodes); len(pods) > 0 {
		c.allow("ct state new", pods)
	}
}

// nodePorts filters before kube-proxy rewrites the address, after which the packets never reach the input chain.
func nodePorts(f domain.Firewall, node Node) (c chain) {
	if len(f.Sources) == 0 {
		return c
	}
	c.add("iif lo accept")
	c.add("ct state established,related accept")
	c.add("fib daddr type != local accept")
	c.allowPods(f, node)
	for _, rule := range f.Rules {
		c.allow(ports(rule.Protocol, rule.Ports), rule.Sources)
	}
	for _, protocol := range []string{"tcp", "udp"} {
		c.allow(ports(protocol, f.NodePorts), widened(f.Sources, f.NodePortSources))
		c.add("%s drop", ports(protocol, f.NodePorts))
	}
	return c
}
