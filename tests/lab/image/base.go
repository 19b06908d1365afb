package image

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

const suite = "bookworm"

var packages = []string{
	"systemd", "systemd-sysv", "dbus", "containernetworking-plugins",
	"iptables", "nftables", "iproute2", "conntrack", "ethtool", "socat", "kmod", "procps",
	"curl", "ca-certificates", "busybox-static", "keepalived", "rsync", "etcd-client",
}

// baseLayer is Debian with no service enabled.
func baseLayer(ctx context.Context) (string, error) {
	return cache.Dir(ctx, cache.Key("debian-"+suite, packages...), func(dir string) error {
		if err := bootstrap(ctx, dir, "minbase", packages...); err != nil {
			return err
		}
		enabled, err := filepath.Glob(filepath.Join(dir, "etc/systemd/system/*.wants"))
		if err != nil {
			return err
		}
		// The last three are copies of the host's, or would be shared by all nodes.
		for _, path := range append(enabled, dir+"/etc/resolv.conf", dir+"/etc/hostname", dir+"/var/lib/dbus/machine-id") {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
		return nil
	})
}

// bootstrap has mmdebstrap put Debian's packages into dir.
func bootstrap(ctx context.Context, dir, variant string, packages ...string) error {
	// In its own mount namespace, an interrupted mmdebstrap leaves no mounts behind.
	args := []string{"--mount", "mmdebstrap", "--quiet", "--variant=" + variant, "--include=" + strings.Join(packages, ","), suite, dir}
	return command.Run(ctx, "unshare", append(args, hostSources()...)...)
}

// hostSources reuses the host's mirror if it serves the same release.
func hostSources() []string {
	const path = "/etc/apt/sources.list.d/debian.sources"
	if data, err := os.ReadFile(path); err == nil && strings.Contains(string(data), suite) {
		return []string{path}
	}
	return nil
}
