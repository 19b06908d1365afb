package plan

import (
	"cmp"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Facts is one look at a node and its cluster. Errors are kept as text, empty for none.
type Facts struct {
	// Version is that of the image's kubeadm.
	Version      domain.Version
	VersionError string
	State        state.State
	StateError   string
	// Held says that the node was reset during this boot.
	Held     bool
	Hostname string
	Now      time.Time
	// CgroupV1 says that the machine is known not to use cgroup v2.
	CgroupV1 bool
	// ClockError says what Now is implausibly early for.
	ClockError string
	// MetricsError is why the service cannot offer its metrics.
	MetricsError string

	Disk Disk
	// HostSteps are the modules, sysctls and swap that still need a change.
	HostSteps        []string
	Runtime, Kubelet Unit
	// PendingArchives have images that the runtime lacks. BrokenArchives failed to import.
	PendingArchives, BrokenArchives []string
	// LaterArchives are those of the pending ones that this node's init or join need not wait for.
	LaterArchives []string
	// RemovedArchives were imported and are gone.
	RemovedArchives []string
	Site            Site
	Address         Address

	VIP          VIP
	Certificates Certificates

	// Entry is set for a node that has yet to init or join.
	Entry Entry
	// Member is set for a node that has.
	Member Member
	// Backups is set for a control plane that has.
	Backups Backups
	// These are set for a control plane that has, and can read its cluster.
	Addons Addons
	GitOps GitOps
	Hub    Hub
}

// Disk is what a node's files say. It is the only evidence of membership.
type Disk struct {
	// Kubeconfig is the kubelet's, which a node gets by joining.
	Kubeconfig machine.Answer
	// ControlPlane is any of kubeadm's static pod manifests.
	ControlPlane machine.Answer
	EtcdData     machine.Answer
	// EtcdMissing is a part of that data which is gone. EtcdDisowned says that it has turned out to be another cluster's.
	EtcdMissing  string
	EtcdDisowned bool
	// EtcdUnborn says that etcd was stopped before its first entry, and cannot go on from there.
	EtcdUnborn bool
	// EtcdPod is the manifest of the cluster's own etcd.
	EtcdPod machine.Answer
	// EtcdVersion is the tag in that manifest, or zero.
	EtcdVersion domain.Version
	// KubeletCertificate is one that the cluster has issued. A founder's kubelet copies kubeadm's as soon as it starts.
	KubeletCertificate machine.Answer
	// NodeName is the name in the kubelet's certificate, if that could be read.
	NodeName string
	// CAHashes are those of the cluster's CA, if the node has it.
	CAHashes []string
	// APIAddress is the host:port that this node's API server advertises.
	APIAddress string
	// OldestManifest and NewestManifest differ during an upgrade. They are zero if no image names a version.
	OldestManifest, NewestManifest domain.Version
	// Torn are files that an unfinished init, join or upgrade has left unusable.
	Torn []string
}

// Unit is a systemd unit that we launch.
type Unit struct {
	// Wanted says that systemd runs it or is about to.
	Wanted machine.Answer
	// Outdated says that it runs with another binary, environment or configuration than it should.
	Outdated bool
	// Error is why it does not answer.
	Error string
	// Ignored is a part of the config that it runs without, and why.
	Ignored string
}

// PeerDoor is what a probe of one peer found.
type PeerDoor struct {
	Address string
	Door    discovery.Door
	Error   string
}

// Entry is what a node outside the cluster can see of it.
type Entry struct {
	Door  discovery.Door
	Error string
	// SilentFor is how long every probe, of the peers too, has found discovery.DoorSilent.
	SilentFor time.Duration
	// OwnAddress says that the endpoint is this machine, so that waiting for it tells nothing.
	OwnAddress bool
	// Peers are the other control planes, asked when the endpoint is silent.
	Peers []PeerDoor
	// Namesake is the Node that already has this node's name, if any.
	Namesake Machine
	// Missing is what a join still lacks behind discovery.DoorOurs.
	Missing string
	// Kubelet is the configuration that the cluster gives its kubelets.
	Kubelet domain.Document
	// Version is the cluster's; OldestAPIServer is lower during an upgrade.
	Version, OldestAPIServer domain.Version
}

// Member is what a member sees of itself and its cluster.
type Member struct {
	// KubeletKept says that the copy kept for the next upgrade is this image's, and the only one.
	KubeletKept bool
	// KubeletAhead says that the node must run the image's kubelet for want of its previous one.
	KubeletAhead   bool
	MarkersCurrent bool
	// ControlPlaneError is why this node's static pods are not all healthy.
	ControlPlaneError string
	// RunsNoPod says that none of them runs at all. It is looked for only while a change is unfinished.
	RunsNoPod bool
	// ClusterID is that of the cluster which this node's own API server answers for, or "" if that is not known.
	ClusterID string
	// APIError is why the cluster could not be read. The fields below count only without one.
	APIError string

	// NotReady is the Node's own reason, if it is not Ready.
	NotReady string
	// Annotations are the Node's, or nil if it was not read this time. Others' may hold anything, so they are never shown.
	Annotations map[string]string `json:"-"`
	// Cordoned says that we, not an operator, have cordoned the Node.
	Cordoned bool
	Marks    Marks
	Live     settings.Shared
	Record   Record
	// Patches has the hashes of the patch files in each directory that a config names.
	Patches map[string]map[part.Name]string

	// The rest is read on control planes only.

	// Version is the one in the cluster's kubeadm-config.
	Version    domain.Version
	APIServers []APIServer
	// Peers are the host:port of the others among them.
	Peers       []string
	JoinSecrets JoinSecrets
	Encryption  Encryption
	// KubeletClientUnbound says that the kubelets refuse this node's API server, for want of a role binding.
	KubeletClientUnbound bool
	// SurplusDNS is a DNS pod that is due to move to a node that has none.
	SurplusDNS string
	// HoldsOldLock says that the old provider's upgrade lock names this node.
	HoldsOldLock bool
	// NodesBehind are the Ready nodes with an older kubelet. It is read only while the add-ons are behind.
	NodesBehind []string
}

// Record is what control planes publish for all nodes. It is zero until they have.
type Record struct {
	// OldestAPIServer is the newest version that any kubelet may run.
	OldestAPIServer domain.Version `json:"oldestAPIServer,omitzero"`
	// Addons is the version whose CoreDNS and kube-proxy are installed.
	Addons   domain.Version   `json:"addons,omitzero"`
	Settings settings.History `json:"settings"`
	Join     JoinRecord       `json:"join,omitzero"`
	// Encrypting says that every API server has had the key for Secrets, so ciphertext may be written.
	Encrypting bool `json:"encrypting,omitempty"`
}

// APIServer is one control plane's API server.
type APIServer struct {
	Node string
	// Version is zero unless it is ready.
	Version domain.Version
}

// OldestAPIServer is the lowest version among servers, or zero unless all have answered.
func OldestAPIServer(servers []APIServer) domain.Version {
	var oldest domain.Version
	for i, server := range servers {
		if i == 0 || server.Version.Before(oldest) {
			oldest = server.Version
		}
	}
	return oldest
}

// Joined reports whether the node is a member: it has the kubelet's credentials
// and no unfinished init or join.
func (f Facts) Joined() bool { return f.Disk.Kubeconfig == machine.Yes && f.State.Intent == nil }

// NodeName is the name that the node has in its cluster, or will get from config, which may be nil.
func (f Facts) NodeName(config *domain.ClusterContext) string {
	var configured string
	if config != nil {
		configured = config.NodeDocument().Text("nodeRegistration", "name")
	}
	return cmp.Or(f.Disk.NodeName, strings.ToLower(cmp.Or(configured, f.Hostname)))
}
