package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"kairos-kubeadm/tests/lab/subnet"
)

func setIdentity(hostname string, address netip.Addr) error {
	if hostname == "" {
		hostname = "localhost"
	}
	// Kairos keeps the machine ID across boots; deriving it does the same.
	id := sha256.Sum256(address.AsSlice())
	// Nothing listens there, so look-ups fail at once, as at an offline site.
	own, resolver := address.String(), fmt.Sprintf("nameserver %s\n", subnet.Gateway(address))
	if os.Getenv("LAB_BARE_NETWORK") == "true" {
		own, resolver = "127.0.0.1", ""
	}
	return errors.Join(
		syscall.Sethostname([]byte(hostname)),
		writeFile("/etc/hostname", hostname+"\n"),
		writeFile("/etc/machine-id", fmt.Sprintf("%x\n", id[:16])),
		writeFile("/etc/hosts", fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", own, hostname)),
		writeFile("/etc/resolv.conf", resolver),
	)
}

const cniConfig = `{
  "cniVersion": "0.4.0",
  "name": "lab",
  "plugins": [{
    "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
    "ipam": {"type": "host-local", "subnet": %q, "dataDir": "/run/lab/ipam"}
  }]
}
`

// setUpPodNetwork does a CNI add-on's job: a pod subnet here, and a route to every other node's.
func setUpPodNetwork(address netip.Addr) error {
	// A new namespace inherits this from the host, but a machine boots with it off.
	if err := writeFile("/proc/sys/net/ipv4/ip_forward", "0"); err != nil || os.Getenv("LAB_CNI") == "false" {
		return err
	}
	var routes strings.Builder
	for _, peer := range subnet.Nodes(address) {
		if peer != address {
			fmt.Fprintf(&routes, "route add %s via %s\n", subnet.Pods(peer), peer)
		}
	}
	if err := runProgram(routes.String(), "ip", "-batch", "-"); err != nil {
		return fmt.Errorf("add routes: %w", err)
	}
	return writeFile("/etc/cni/net.d/10-lab.conflist", fmt.Sprintf(cniConfig, subnet.Pods(address)))
}
