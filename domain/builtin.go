package domain

import (
	"errors"
	"net/netip"
	"strings"
)

// Network is the `network` section of `config`: Flannel, with NetworkPolicy.
type Network struct {
	// Backend is Flannel's: vxlan, host-gw or wireguard.
	Backend string `json:"backend"`
}

// DefaultPodSubnet is that of a new cluster that needs one and names none. kubeadm has no default.
const DefaultPodSubnet = "10.244.0.0/16"

// Storage is `storage.local` in `config`.
type Storage struct {
	// Path holds a directory for each volume.
	Path string `json:"path"`
	// NotDefault leaves claims that name no class to another StorageClass.
	NotDefault bool `json:"notDefault,omitempty"`
}

// DefaultVolumesPath is on Kairos's persistent partition.
const DefaultVolumesPath = "/usr/local/kairos-kubeadm/volumes"

// LoadBalancer is the `loadBalancer` section of `config`.
type LoadBalancer struct {
	Addresses []AddressRange `json:"addresses"`
}

// Has reports whether a Service may get the address. b may be nil.
func (b *LoadBalancer) Has(address netip.Addr) bool {
	if b != nil {
		for _, r := range b.Addresses {
			if r.Overlaps(AddressRange{address, address}) {
				return true
			}
		}
	}
	return false
}

// AddressRange has both its ends.
type AddressRange struct {
	First netip.Addr `json:"first"`
	Last  netip.Addr `json:"last"`
}

// ParseAddressRange reads one address, first-last, or a CIDR.
func ParseAddressRange(text string) (AddressRange, error) {
	if prefix, err := netip.ParsePrefix(text); err == nil && !prefix.Addr().Is4In6() {
		if prefix != prefix.Masked() {
			return AddressRange{}, errors.New("it does not start at the beginning of its range")
		}
		return RangeOf(prefix), nil
	}
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	from, errFrom := netip.ParseAddr(strings.TrimSpace(first))
	to, errTo := netip.ParseAddr(strings.TrimSpace(last))
	switch {
	case errFrom != nil || errTo != nil || from.Zone()+to.Zone() != "" || from.Is4In6() || to.Is4In6():
		return AddressRange{}, errors.New("it is not an address or a range")
	case from.Is4() != to.Is4():
		return AddressRange{}, errors.New("its ends are of different families")
	case to.Less(from):
		return AddressRange{}, errors.New("it ends before it starts")
	}
	return AddressRange{from, to}, nil
}

// RangeOf has all the addresses of a valid prefix.
func RangeOf(prefix netip.Prefix) AddressRange {
	bytes := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < 8*len(bytes); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return AddressRange{prefix.Masked().Addr(), last}
}

// Overlaps reports whether the two share an address.
func (r AddressRange) Overlaps(other AddressRange) bool {
	return !r.Last.Less(other.First) && !other.Last.Less(r.First)
}

// Ranges are the valid CIDRs in a text that has commas between them, such as a podSubnet.
func Ranges(text string) (ranges []netip.Prefix) {
	for part := range strings.SplitSeq(text, ",") {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(part)); err == nil {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges
}
