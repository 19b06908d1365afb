package site

import (
	"context"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"kairos-kubeadm/internal/concern"
)

const (
	hostsFile  = "/etc/hosts"
	blockStart = "# BEGIN kairos-kubeadm\n"
	blockEnd   = "# END kairos-kubeadm\n"
)

var ourBlock = regexp.MustCompile(`(?ms)^` + blockStart + `.*?^` + blockEnd)

// Hosts keeps our block of /etc/hosts, and leaves the rest of the file as it is.
func (m Machine) Hosts(hosts map[string][]netip.Addr) []concern.Step {
	var block string
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		for _, address := range hosts[name] {
			block += address.String() + " " + name + "\n"
		}
	}
	if block != "" {
		block = blockStart + block + blockEnd
	}
	if ourBlock.FindString(string(m.Disk.Content(hostsFile))) == block {
		return nil
	}
	return []concern.Step{{Name: "update " + hostsFile, Apply: func(context.Context) error {
		path, err := m.Disk.Resolve(hostsFile)
		if err != nil {
			path = hostsFile
		}
		present, err := m.Disk.ReadOptional(hostsFile)
		if err != nil {
			return err
		}
		rest := ourBlock.ReplaceAllString(string(present), "")
		if rest != "" && !strings.HasSuffix(rest, "\n") {
			rest += "\n"
		}
		if err := m.Disk.Write(path, []byte(rest+block), 0o644); err == nil {
			return nil
		}
		// A file that is mounted by itself cannot be replaced.
		return m.Disk.Overwrite(path, []byte(rest+block), 0o644) //nolint:gosec // Everyone resolves names.
	}}}
}
