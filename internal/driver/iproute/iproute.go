// Package iproute adds routes, which last until the next boot.
package iproute

import (
	"context"
	"net/netip"

	"kairos-kubeadm/internal/machine"
)

// Add lets the machine send to a range through an interface. Any route of the site's own to that range comes first.
func Add(ctx context.Context, m machine.Machine, to netip.Prefix, device string) error {
	_, err := m.Run(ctx, "ip", "route", "replace", to.Masked().String(), "dev", device, "metric", "2147483647")
	return err
}
