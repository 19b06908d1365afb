package address

import (
	"fmt"
	"net/netip"
	"testing"

	"kairos-kubeadm/domain"
)

func TestChoose(t *testing.T) {
	at := func(device, text string) Address {
		return Address{Interface: device, Prefix: netip.MustParsePrefix(text)}
	}
	all := []Address{
		{Interface: "eth1", Prefix: netip.MustParsePrefix("2001:db8::bad/64"), Fleeting: true},
		at("eth0", "192.0.2.5/24"), at("eth1", "198.51.100.100/32"), at("eth1", "198.51.100.5/24"), at("eth1", "198.51.100.6/24"), at("eth1", "2001:db8::5/64"),
	}
	ranges := func(texts ...string) (node domain.NodeSettings) {
		for _, text := range texts {
			node.Ranges = append(node.Ranges, netip.MustParsePrefix(text))
		}
		return node
	}
	for _, tt := range []struct {
		name           string
		node           domain.NodeSettings
		services, keep string
		want           string
	}{
		{"never the floating address", domain.NodeSettings{Interface: "eth1"}, "", "", "198.51.100.5 "},
		{"the one it was built with", domain.NodeSettings{Interface: "eth1"}, "", "198.51.100.6", "198.51.100.6 "},
		{"dual stack, in the cluster's order", domain.NodeSettings{Interface: "eth1"}, "fd00::/112,10.96.0.0/16", "", "2001:db8::5 198.51.100.5 "},
		{"by ranges", ranges("2001:db8::/32", "192.0.2.0/24"), "", "", "192.0.2.5 2001:db8::5 "},
		{"half of a dual stack is not enough", domain.NodeSettings{Interface: "eth0"}, "10.96.0.0/16,fd00::/112", "", "there is no IPv6 address on eth0"},
		{"not yet", ranges("203.0.113.0/24"), "", "", "there is no IPv4 address in [203.0.113.0/24]"},
	} {
		config := domain.ClusterContext{Node: tt.node, Endpoint: domain.Endpoint{Host: "198.51.100.100"}}
		config.Kubeadm.Cluster = domain.Document{"networking": map[string]any{"serviceSubnet": tt.services}}
		keep, _ := netip.ParseAddr(tt.keep)
		chosen, err := Choose(all, config, keep)
		var got string
		for _, address := range chosen {
			got += address.Addr().String() + " "
		}
		if err != nil {
			got = fmt.Sprint(err)
		}
		if got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
