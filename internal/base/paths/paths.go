// Package paths names the places on a node.
package paths

import (
	"path/filepath"
	"strings"
)

// Ours. Everything under Run is gone after a reboot.
const (
	Binary = "/system/providers/agent-provider-kubeadm"

	Run           = "/run/kairos-kubeadm"
	Desired       = Run + "/desired.json"
	Status        = Run + "/status.json"
	Socket        = Run + "/socket"
	Requests      = Run + "/requests.json"
	ServiceLock   = Run + "/lock"
	ResetHold     = Run + "/was-reset"
	Launched      = Run + "/launched"
	RestartOwed   = Run + "/restart-owed"
	KubeadmConfig = Run + "/kubeadm.yaml"
	Patches       = Run + "/patches"
	Containerd    = Run + "/containerd.toml"
	Units         = "/run/systemd/system"

	StateDir     = "/var/lib/kairos/kubeadm"
	State        = StateDir + "/state.json"
	Repairs      = StateDir + "/repairs.json"
	Spares       = StateDir + "/spares"
	KeptKubelets = StateDir + "/kubelet"
	Checkpoint   = StateDir + "/checkpoint"
	SetAside     = StateDir + "/set-aside"
	Snapshots    = StateDir + "/snapshots"
	Retired      = StateDir + "/retired"
	FormerConfig = StateDir + "/former-cloud-config.yaml"
	Rotation     = StateDir + "/rotation.json"
	// Upload is a backup that a workstation has sent, until a restore has unpacked it.
	Upload = StateDir + "/upload"
	// Updates has the update files that the machine has verified, and Rollout what it has done with them.
	Updates = StateDir + "/updates"
	Rollout = StateDir + "/rollout"

	// ImageShare follows the image, unlike /opt, which Kairos persists.
	ImageShare    = "/usr/share/kairos-kubeadm"
	ImageArchives = ImageShare + "/images"
	ImageAddons   = ImageShare + "/addons"
	// ImageKubernetes has the version of an image that can be part of an update, for `update build`.
	ImageKubernetes = ImageShare + "/kubernetes-version"

	// FlannelCNI is a link to the built-in network's configuration. containerd takes the first file, so those of most other CNIs win.
	FlannelCNI = CNI + "/50-kairos-flannel.conflist"
)

// Kairos's.
const (
	KairosRelease = "/etc/kairos-release"
	OEM           = "/oem"
	CloudConfigs  = "/usr/local/cloud-config"
	Stages        = CloudConfigs + "/cluster.kairos.yaml"
)

// agetty's, and the screen's two places among them.
const (
	Issue     = "/etc/issue"
	EtcScreen = "/etc/issue.d/90-kairos-kubeadm.issue"
	RunScreen = "/run/issue.d/90-kairos-kubeadm.issue"
)

// InertBoots are the sentinels of boots that have no persistent data, in which nothing may start.
var InertBoots = []string{"/run/cos/recovery_mode", "/run/cos/live_mode", "/run/cos/autoreset_mode"}

// kubeadm's and the kubelet's.
const (
	Kubernetes           = "/etc/kubernetes"
	Manifests            = Kubernetes + "/manifests"
	PKI                  = Kubernetes + "/pki"
	KubeadmBackups       = Kubernetes + "/tmp"
	AdminKubeconfig      = Kubernetes + "/admin.conf"
	SuperAdminKubeconfig = Kubernetes + "/super-admin.conf"
	ManagerKubeconfig    = Kubernetes + "/controller-manager.conf"
	SchedulerKubeconfig  = Kubernetes + "/scheduler.conf"
	KubeletKubeconfig    = Kubernetes + "/kubelet.conf"
	BootstrapKubeconfig  = Kubernetes + "/bootstrap-kubelet.conf"

	Kubelet           = "/var/lib/kubelet"
	KubeletConfig     = Kubelet + "/config.yaml"
	KubeletInstance   = Kubelet + "/instance-config.yaml"
	KubeletFlags      = Kubelet + "/kubeadm-flags.env"
	KubeletPKI        = Kubelet + "/pki"
	KubeletClientCert = KubeletPKI + "/kubelet-client-current.pem"

	EtcdData = "/var/lib/etcd"
	PodLogs  = "/var/log/pods"
	CNI      = "/etc/cni/net.d"
)

// Within reports whether a path is dir, or below it.
func Within(path, dir string) bool {
	return strings.HasPrefix(filepath.Clean(path)+"/", filepath.Clean(dir)+"/")
}

// Root is the directory that stands for "/". It is empty on a node.
type Root string

// Join gives the place of an absolute path under the root.
func (r Root) Join(elements ...string) string {
	return filepath.Join(append([]string{"/", string(r)}, elements...)...)
}

// SearchPath is the PATH for a node's programs. The image's directories come
// first, because the others persist and may hold an earlier image's binaries.
func SearchPath(clusterRoot string) string {
	dirs := []string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}
	if root := Root(clusterRoot); root.Join() != "/" {
		dirs = append(dirs, root.Join("usr/bin"), root.Join("usr/local/bin"), root.Join("opt/bin"))
	}
	return strings.Join(append(dirs, "/usr/local/bin", "/usr/local/sbin", "/opt/bin"), ":")
}
