package site

import (
	"bytes"
	"context"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/nftables"
)

const firewallScript = paths.Run + "/firewall.nft"

// Firewall keeps our table, or removes it if wanted is nil. It is also put back if something flushes the ruleset.
func (m Machine) Firewall(ctx context.Context, wanted *domain.Firewall, node nftables.Node) []concern.Step {
	load := func(ctx context.Context, script string) error {
		if err := m.Disk.Write(firewallScript, []byte(script), 0o600); err != nil {
			return err
		}
		_, err := m.Run(ctx, "nft", "--file", firewallScript)
		return err
	}
	if wanted == nil {
		if !m.exists(firewallScript) {
			return nil
		}
		return []concern.Step{{Name: "remove the firewall", Apply: func(ctx context.Context) error {
			if _, err := m.Run(ctx, "nft", "--version"); err == nil {
				if err := load(ctx, nftables.Remove); err != nil {
					return err
				}
			}
			return m.Disk.Remove(firewallScript)
		}}}
	}
	tag := fingerprint.Of(nftables.Script(*wanted, node, ""))[:16]
	if listed, _ := m.Run(ctx, "nft", append([]string{"list", "table"}, strings.Fields(nftables.Table)...)...); strings.Contains(listed, tag) {
		return nil
	}
	return []concern.Step{{Name: "load the firewall", Apply: func(ctx context.Context) error { return load(ctx, nftables.Script(*wanted, node, tag)) }}}
}

// OtherFirewall names a firewall manager that is active, or is "". A packet must pass its rules as well as ours.
func (m Machine) OtherFirewall() string {
	switch {
	case len(m.Disk.Glob("/run/systemd/units/invocation:firewalld.servic[e]")) > 0:
		return "firewalld"
	case bytes.Contains(m.Disk.Content("/etc/ufw/ufw.conf"), []byte("\nENABLED=yes")):
		return "ufw"
	}
	return ""
}
