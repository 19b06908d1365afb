package settings

import (
	"slices"
	"strings"

	"kairos-kubeadm/domain"
)

// fixedKeys of ClusterConfiguration are built into a cluster's data and certificates.
var fixedKeys = []string{
	"controlPlaneEndpoint", "networking.serviceSubnet", "networking.podSubnet", "networking.dnsDomain",
	"certificatesDir", "encryptionAlgorithm", "etcd.local.dataDir",
}

// screen sorts edits into those that a live cluster can take and the keys of those it cannot.
func screen(live domain.Document, edits []Edit) (allowed []Edit, refused []string) {
	externalEtcd := live.Get("etcd", "external") != nil
	for _, edit := range edits {
		key, current := edit.Key(), live.Get(edit.Path...)
		switch {
		case slices.Contains(fixedKeys, key) && edit.Value == nil:
			// Leaving a fixed key out of the file does not ask for another value.
		case slices.Contains(fixedKeys, key) && current != nil && !sameValue(current, edit.Value):
			refused = append(refused, "clusterConfiguration."+key)
		case edit.place() == "etcd.local.extraArgs.wal-dir" && len(Diff(live, Apply(live, []Edit{edit}))) > 0:
			// etcd would not find its log, and found a new cluster over its data.
			refused = append(refused, "clusterConfiguration."+key)
		case strings.Contains(key, domain.EncryptionFlag+"]") || strings.HasSuffix(key, "."+domain.EncryptionFlag), key == "apiServer.extraVolumes[kairos-kubeadm]":
			// Without its key the API server could not read the Secrets, and a key of ours cannot replace another.
			edited, flag := Apply(live, []Edit{edit}), live.APIServerArg(domain.EncryptionFlag)
			now := edited.APIServerArg(domain.EncryptionFlag)
			if flag == domain.EncryptionConfig && (now != flag || edit.Value == nil) || flag != "" && flag != now && now == domain.EncryptionConfig {
				refused = append(refused, "hardening.encryptSecrets")
			} else {
				allowed = append(allowed, edit)
			}
		case strings.HasPrefix(key, "etcd.external") && (!externalEtcd || key == "etcd.external.endpoints" && edit.Value == nil),
			strings.HasPrefix(key, "etcd.local") && externalEtcd && edit.Value != nil:
			refused = append(refused, "clusterConfiguration.etcd")
		default:
			allowed = append(allowed, edit)
		}
	}
	return allowed, slices.Compact(refused)
}

// FixedAtInit names the settings that differ between two files of an init node
// although its cluster, once it has served, holds them for good.
func FixedAtInit(before, after domain.ClusterContext) []string {
	var keys []string
	for _, edit := range Diff(before.Kubeadm.Cluster, after.Kubeadm.Cluster) {
		if key := edit.Key(); slices.Contains(fixedKeys, key) && key != "networking.podSubnet" || strings.HasPrefix(key, "etcd.external") {
			keys = append(keys, "clusterConfiguration."+key)
		}
	}
	return keys
}

// kubeadmDefaults are what a cluster has for the fixed keys that its file has left out.
var kubeadmDefaults = map[string]string{
	"networking.serviceSubnet": domain.DefaultServiceSubnet, "networking.dnsDomain": domain.DefaultDNSDomain,
	"certificatesDir": "/etc/kubernetes/pki", "encryptionAlgorithm": "RSA-2048", "etcd.local.dataDir": "/var/lib/etcd",
}

// RefusedBetween names what a member that runs on one file would refuse of another, as far as the files show.
func RefusedBetween(before, after domain.ClusterContext) (keys []string) {
	if before.Role.IsControlPlane() != after.Role.IsControlPlane() {
		return []string{"role"}
	} else if !after.Role.IsControlPlane() {
		return nil
	}
	live := before.Kubeadm.Cluster.Clone()
	for key, value := range kubeadmDefaults {
		if path := strings.Split(key, "."); live.Get(path...) == nil {
			live.Set(value, path...)
		}
	}
	_, keys = screen(live, Diff(before.Kubeadm.Cluster, after.Kubeadm.Cluster))
	if before.APIPort() != after.APIPort() && after.LocalAPIEndpoint().Get("bindPort") != nil {
		keys = append(keys, "localAPIEndpoint.bindPort")
	}
	return keys
}

// FixedAndLeftOut names the keys that a later file no longer has, although the cluster keeps their values.
func FixedAndLeftOut(before, after domain.ClusterContext) (keys []string) {
	for _, key := range fixedKeys {
		path := strings.Split(key, ".")
		if was := before.Kubeadm.Cluster.Text(path...); was != "" && was != kubeadmDefaults[key] && after.Kubeadm.Cluster.Get(path...) == nil && key != "controlPlaneEndpoint" {
			keys = append(keys, "clusterConfiguration."+key)
		}
	}
	return keys
}
