// Package domain holds what a cloud-config means, free of how it was written
// and of how a node acts on it. It does no I/O.
package domain

import (
	"cmp"
	"encoding/json"
	"time"
)

// ClusterContext is one node's checked `cluster:` block. It holds secrets.
// Nodes store it as JSON, so a field's JSON name never changes.
type ClusterContext struct {
	Role     Role      `json:"role"`
	Token    Token     `json:"token"`
	Endpoint Endpoint  `json:"endpoint"`
	Kubeadm  Documents `json:"kubeadm"`

	Env               map[string]string `json:"env,omitempty"`
	CACerts           []string          `json:"caCerts,omitempty"`
	ImportLocalImages bool              `json:"importLocalImages,omitempty"`
	// LocalImagesPath is empty for the default place.
	LocalImagesPath string `json:"localImagesPath,omitempty"`
	// RootPath is providerConfig.cluster_root_path; empty means "/".
	RootPath string `json:"rootPath,omitempty"`
	// SpectroContainerd says that the image runs containerd as spectro-containerd.service.
	SpectroContainerd bool `json:"spectroContainerd,omitempty"`

	Upgrade UpgradeSettings `json:"upgrade,omitzero"`
	// VIP is nil unless the endpoint floats.
	VIP *VIP `json:"vip,omitempty"`
	// Peers are control planes, as host:port, to ask before a cluster is founded.
	Peers []string `json:"peers,omitempty"`
	// NeverFound has an init node only ever join.
	NeverFound bool `json:"neverFound,omitempty"`
	// FoundByQuorum has it found a cluster only when most of the Peers say that they have none.
	FoundByQuorum bool `json:"foundByQuorum,omitempty"`
	// RetireAfter is how long a machine may stay dead before it is removed from the cluster. Zero is for ever.
	RetireAfter time.Duration `json:"retireAfter,omitempty"`
	Security    Security      `json:"security,omitzero"`
	Node        NodeSettings  `json:"node,omitzero"`
	// Firewall is nil unless it is switched on.
	Firewall   *Firewall           `json:"firewall,omitempty"`
	Registries map[string]Registry `json:"registries,omitempty"`
	// StrictFileModes has kubeadm's files readable by root alone.
	StrictFileModes bool           `json:"strictFileModes,omitempty"`
	Backup          BackupSettings `json:"backup,omitzero"`

	// Network, Storage and LoadBalancer are nil unless they are switched on.
	Network      *Network      `json:"network,omitempty"`
	Storage      *Storage      `json:"storage,omitempty"`
	LoadBalancer *LoadBalancer `json:"loadBalancer,omitempty"`

	Addons Addons `json:"addons,omitzero"`
	// GitOps and Hub are nil without their sections.
	GitOps  *GitOps `json:"gitops,omitempty"`
	Hub     *Hub    `json:"hub,omitempty"`
	Metrics Metrics `json:"metrics,omitzero"`
	// Management has the node API listen on ManagementPort.
	Management bool `json:"management,omitempty"`
	// Console has the node's state shown above the login prompt.
	Console bool `json:"console,omitempty"`
	// Update is nil without its section.
	Update *Update `json:"update,omitempty"`
}

// ManagementPort is the node API's, over TCP. It is the same everywhere, so that a machine's address is enough to reach it.
const ManagementPort = 9480

// Documents are the user's own sparse kubeadm documents, in the shape of
// v1beta4 and without apiVersion or kind. Any of them may be nil.
type Documents struct {
	Cluster   Document `json:"cluster,omitempty"`
	Init      Document `json:"init,omitempty"`
	Join      Document `json:"join,omitempty"`
	Kubelet   Document `json:"kubelet,omitempty"`
	KubeProxy Document `json:"kubeProxy,omitempty"`
}

// NodeDocument is the document that describes this node: Init or Join, by role.
func (c ClusterContext) NodeDocument() Document {
	if c.Role == RoleInit {
		return c.Kubeadm.Init
	}
	return c.Kubeadm.Join
}

// LocalAPIEndpoint is where this node's own API server listens, as far as the config says.
func (c ClusterContext) LocalAPIEndpoint() Document {
	local, _ := c.Kubeadm.Join.Get("controlPlane", "localAPIEndpoint").(map[string]any)
	if c.Role == RoleInit {
		local, _ = c.Kubeadm.Init.Get("localAPIEndpoint").(map[string]any)
	}
	return local
}

// APIPort is the port of this node's own API server.
func (c ClusterContext) APIPort() int {
	given, _ := c.LocalAPIEndpoint().Get("bindPort").(json.Number)
	port, _ := given.Int64()
	return cmp.Or(int(port), DefaultAPIPort)
}

// DefaultDrainTimeout applies when upgrade.drainTimeout is not set.
const DefaultDrainTimeout = 5 * time.Minute

// UpgradeSettings is the `upgrade` section of `config`.
type UpgradeSettings struct {
	// DrainTimeout is nil when unset. Zero means that nothing is evicted.
	DrainTimeout *time.Duration `json:"drainTimeout,omitempty"`
	// MaxUnavailable is how many workers may be drained at once. With zero, an upgrade takes no turn.
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
}

// DrainLimit is how long a node may spend evicting its pods.
func (u UpgradeSettings) DrainLimit() time.Duration {
	if u.DrainTimeout == nil {
		return DefaultDrainTimeout
	}
	return *u.DrainTimeout
}
