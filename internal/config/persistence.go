package config

import (
	"cmp"
	"path"
	"slices"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/upstream"
)

// persistentPaths outlast a reboot in Kairos's own images. Another image may have more, so the node looks at its mounts.
var persistentPaths = []string{
	"/oem", "/usr/local", "/etc/cni", "/etc/kubernetes", "/etc/modprobe.d", "/etc/ssl/certs", "/etc/systemd", "/home", "/opt", "/root", "/usr/libexec",
	"/var/log", "/var/lib/cni", "/var/lib/containerd", "/var/lib/etcd", "/var/lib/kairos", "/var/lib/kubelet",
}

func (l *loader) checkPersistence() {
	lasting := slices.Clone(persistentPaths)
	if binds := l.root.Get("install").Get("bind_mounts"); binds != nil {
		for _, bind := range binds.Items {
			lasting = append(lasting, path.Clean(reading.Trim(bind.Text)))
		}
	}
	check := func(e *reading.Entry, loss string) {
		if path.IsAbs(e.Text()) && !slices.ContainsFunc(lasting, func(kept string) bool { return paths.Within(e.Text(), kept) }) {
			l.Warn(e, "Kairos does not keep "+l.Quote(e.Text())+" over a reboot, which would lose "+loss,
				"choose a directory under /usr/local or /opt, or add it to install.bind_mounts, unless a disk is mounted there")
		}
	}
	args := upstream.NodeSection(l.Block).Get("nodeRegistration", "kubeletExtraArgs")
	check(cmp.Or(args.Get("root-dir"), args.Get("root_dir")), "the pods' volumes")
	check(cmp.Or(args.Get("cert-dir"), args.Get("cert_dir")), "the kubelet's key")
	check(l.Config.Get("storage", "local", "path"), "the volumes")
	if cluster := l.Config.Get(upstream.ClusterSection); l.Role.IsControlPlane() {
		check(cluster.Get("etcd", "local", "dataDir"), "the cluster")
		check(cluster.Get("certificatesDir"), "the cluster's keys")
		check(l.Config.Get("backup", "directory"), "the backups")
	}
}
