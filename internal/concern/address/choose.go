package address

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

// Address is one of this machine's, with the length of its network.
type Address struct {
	Interface string
	netip.Prefix
	// Fleeting marks an IPv6 address that is temporary, deprecated or not yet usable.
	Fleeting bool
}

// addresses lists the global addresses of the interfaces that are up.
func addresses(m machine.Machine) (found []Address) {
	devices, _ := m.Network.Interfaces()
	fleeting := fleetingAddresses(m.Disk)
	for _, device := range devices {
		for _, prefix := range device.Prefixes {
			if device.Up && prefix.Addr().IsGlobalUnicast() {
				found = append(found, Address{device.Name, prefix, fleeting[hex.EncodeToString(prefix.Addr().AsSlice())]})
			}
		}
	}
	return found
}

// fleetingAddresses has them in hexadecimal, as the kernel lists them.
func fleetingAddresses(disk machine.Disk) map[string]bool {
	const flagsColumn, temporary, deprecated, tentative = 4, 0x01, 0x20, 0x40
	table := disk.Content("/proc/net/if_inet6")
	fleeting := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if columns := strings.Fields(line); len(columns) > flagsColumn {
			flags, _ := strconv.ParseUint(columns[flagsColumn], 16, 32)
			fleeting[columns[0]] = flags&(temporary|deprecated|tentative) != 0
		}
	}
	return fleeting
}

// Among returns those of wanted that are in all, in their order and at most one of each family.
func Among(all []Address, wanted ...netip.Addr) (found []Address) {
	for _, address := range wanted {
		i := slices.IndexFunc(all, func(a Address) bool { return a.Addr() == address })
		if i >= 0 && !slices.ContainsFunc(found, func(a Address) bool { return a.Addr().Is4() == address.Is4() }) {
			found = append(found, all[i])
		}
	}
	return found
}

// Choose picks the node's address of each family that the config needs, the cluster's first family first.
// One of keep that still fits is preferred, so that a new address on the interface does not move the node.
func Choose(all []Address, config domain.ClusterContext, keep ...netip.Addr) ([]Address, error) {
	node := config.Node
	var chosen []Address
	for _, v4 := range families(config) {
		fits := slices.DeleteFunc(slices.Clone(all), func(a Address) bool {
			inRange := len(node.Ranges) == 0 || slices.ContainsFunc(node.Ranges, func(r netip.Prefix) bool { return r.Contains(a.Addr()) })
			return a.Addr().Is4() != v4 || !inRange || floats(a, config) || a.Fleeting && !slices.Contains(keep, a.Addr()) || node.Interface != "" && a.Interface != node.Interface
		})
		if len(fits) == 0 {
			return nil, missing(node, v4)
		}
		chosen = append(chosen, append(Among(fits, keep...), fits[0])[0])
	}
	return chosen, nil
}

func floats(a Address, config domain.ClusterContext) bool {
	return config.VIP != nil && a.Addr() == config.VIP.Address || a.IsSingleIP() && a.Addr().String() == config.Endpoint.Host
}

// families has true for IPv4. The ranges decide which; the service ranges their order, and which if there are no ranges.
func families(config domain.ClusterContext) []bool {
	var services, wanted []bool
	for text := range strings.SplitSeq(config.ServiceSubnet(), ",") {
		services = append(services, !strings.Contains(text, ":"))
	}
	if len(config.Node.Ranges) == 0 {
		return services
	}
	for _, v4 := range []bool{services[0], !services[0]} {
		if slices.ContainsFunc(config.Node.Ranges, func(r netip.Prefix) bool { return r.Addr().Is4() == v4 }) {
			wanted = append(wanted, v4)
		}
	}
	return wanted
}

func missing(node domain.NodeSettings, v4 bool) error {
	text := "there is no IPv6 address"
	if v4 {
		text = "there is no IPv4 address"
	}
	if node.Interface != "" {
		text += " on " + node.Interface
	}
	if len(node.Ranges) > 0 {
		text += fmt.Sprint(" in ", node.Ranges)
	}
	return errors.New(text)
}
