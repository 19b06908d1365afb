package render

import (
	"slices"

	"kairos-kubeadm/domain"
)

// removedKubeletFlags lists flags under the first minor whose kubelet lacks them.
var removedKubeletFlags = []struct {
	minor int
	flags []string
}{
	{15, []string{"allow-privileged"}},
	{24, []string{
		"cni-bin-dir", "cni-cache-dir", "cni-conf-dir", "docker-endpoint", "dynamic-config-dir",
		"experimental-dockershim-root-directory", "image-pull-progress-deadline", "network-plugin",
		"network-plugin-mtu", "non-masquerade-cidr",
	}},
	{26, []string{
		"add-dir-header", "alsologtostderr", "log-backtrace-at", "log-dir", "log-file", "log-file-max-size",
		"logtostderr", "one-output", "skip-headers", "skip-log-headers", "stderrthreshold",
	}},
	{27, []string{"container-runtime", "master-service-namespace"}},
	{30, []string{"azure-container-registry-config"}},
	{31, []string{"iptables-drop-bit", "iptables-masquerade-bit", "keep-terminated-pod-volumes"}},
	{34, []string{"cloud-config", "register-schedulable"}},
	{35, []string{"pod-infra-container-image"}},
	{37, []string{
		"application-metrics-count-limit", "boot-id-file", "container-hints", "containerd", "containerd-namespace",
		"enable-load-reader", "event-storage-age-limit", "event-storage-event-limit", "global-housekeeping-interval",
		"log-cadvisor-usage", "machine-id-file", "storage-driver-buffer-duration", "storage-driver-db",
		"storage-driver-host", "storage-driver-password", "storage-driver-secure", "storage-driver-table",
		"storage-driver-user",
	}},
}

// RemovedKubeletFlags names, sorted and without leading dashes, the flags that
// an earlier kubelet took and that stop this version's from starting.
func RemovedKubeletFlags(v domain.Version) []string {
	var flags []string
	for _, removal := range removedKubeletFlags {
		if v.AtLeast(removal.minor) {
			flags = append(flags, removal.flags...)
		}
	}
	slices.Sort(flags)
	return flags
}
