package host

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
)

func TestSteps(t *testing.T) {
	type proc = map[string]string
	const bridge, swapOn = "sys/net/bridge/bridge-nf-call-iptables", "Filename Type\n/dev/zram0 partition"
	for _, tt := range []struct {
		name  string
		needs Needs
		// differs is laid over a host that is ready for IPv4. An empty file is a missing one.
		differs proc
		want    []string
	}{
		{"ready", Needs{}, nil, nil},
		{"no modules", Needs{}, proc{"filesystems": "ext4", bridge: ""}, []string{"load overlay", "load br_netfilter"}},
		{"no forwarding", Needs{}, proc{"sys/net/ipv4/ip_forward": "0"}, []string{"set net.ipv4.ip_forward"}},
		{"IPv6 cluster", Needs{IPv6: true}, nil, []string{"set net.ipv6.conf.all.forwarding"}},
		{"swap", Needs{}, proc{"swaps": swapOn}, []string{"turn swap off"}},
		{"swap that is wanted", Needs{KeepSwap: true}, proc{"swaps": swapOn}, nil},
	} {
		root := paths.Root(t.TempDir())
		files := proc{"filesystems": "nodev\toverlay", "swaps": "Filename Type", bridge: "1", "sys/net/ipv4/ip_forward": "1", "sys/net/ipv6/conf/all/forwarding": "0"}
		maps.Copy(files, tt.differs)
		maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
		for name, content := range files {
			path := root.Join("proc", name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content+"\n"), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for _, step := range Steps(machine.Machine{Disk: linux.Under(string(root))}, tt.needs) {
			got = append(got, step.Name)
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
