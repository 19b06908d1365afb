package site

import (
	"bytes"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/machine"
)

const hostsMark = "# Written by kairos-kubeadm from the registries section.\n"

// hostTable is what hosts.toml says of the registry itself, or of one mirror.
type hostTable struct {
	Capabilities []string `toml:"capabilities,omitempty"`
	OverridePath bool     `toml:"override_path,omitempty"`
	CA           string   `toml:"ca,omitempty"`
	SkipVerify   bool     `toml:"skip_verify,omitempty"`
}

// Registries keeps containerd's hosts.toml files in dir. It returns the hosts that have a file of the user's, which is left alone.
func (m Machine) Registries(dir string, registries map[string]domain.Registry) (steps []concern.Step, overruled []string) {
	ours := m.Disk.Glob(filepath.Join(dir, "*", prefix+"ca.pem"))
	for _, path := range m.Disk.Glob(filepath.Join(dir, "*", "hosts.toml")) {
		if bytes.HasPrefix(m.Disk.Content(path), []byte(hostsMark)) {
			ours = append(ours, path)
		}
	}
	wanted := map[string][]byte{}
	trust := func(name string) hostTable {
		found := hostTable{SkipVerify: registries[name].Insecure}
		if ca := registries[name].CA; ca != "" {
			found.CA = filepath.Join(dir, name, prefix+"ca.pem")
			wanted[found.CA] = []byte(ca)
		}
		return found
	}
	for name, registry := range registries {
		path := filepath.Join(dir, name, "hosts.toml")
		if m.Disk.Exists(path) != machine.No && !bytes.HasPrefix(m.Disk.Content(path), []byte(hostsMark)) {
			overruled = append(overruled, path)
			continue
		}
		// Strings and booleans always encode.
		own, _ := toml.Marshal(trust(name))
		file := append([]byte(hostsMark), own...)
		// Table by table, because containerd tries mirrors in the file's order.
		for _, address := range registry.Mirrors {
			parsed, _ := url.Parse(address)
			mirror := trust(parsed.Host)
			mirror.Capabilities, mirror.OverridePath = []string{"pull", "resolve"}, strings.HasPrefix(parsed.Path, "/v2/")
			table, _ := toml.Marshal(mirror)
			file = fmt.Appendf(file, "\n[host.%q]\n%s", address, table)
		}
		if len(registry.Mirrors) == 0 {
			// containerd 1.6 refuses a file without this table.
			file = append(file, "\n[host]\n"...)
		}
		wanted[path] = file
	}
	return m.files(wanted, 0o644, ours), overruled
}
