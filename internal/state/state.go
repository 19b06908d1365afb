// Package state is what a node remembers across boots.
package state

import (
	"net/netip"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/store"
)

// format is the version of the stored state. Fields may be added without raising it.
const format = 1

// Node is the content of state.json: what a node remembers across boots. It holds secrets.
// Losing it costs no data: membership is read from the node itself, and the node is then adopted again.
type Node struct {
	Format int `json:"format"`
	// Intent is an init or join that was begun and not finished.
	Intent *Intent `json:"intent,omitempty"`
	Member *Member `json:"member,omitempty"`
	// Change is an upgrade, reconfiguration or renewal that was begun and not finished.
	Change *Change `json:"change,omitempty"`
	// Reset is a reset that has passed the point of no return.
	Reset *Reset `json:"reset,omitempty"`
	// Restore is a restore that was begun and not finished.
	Restore *Restore `json:"restore,omitempty"`
	// Rebuild, Rejoin and Move are repairs that were begun and not finished.
	Rebuild *Rebuild `json:"rebuild,omitempty"`
	Rejoin  *Rejoin  `json:"rejoin,omitempty"`
	Move    *Move    `json:"move,omitempty"`
	// SandboxImage is the pause image of the version that the node runs, which may not be the image's.
	SandboxImage string `json:"sandboxImage,omitempty"`
	// Given are the files that were there before our init or join: the user's, never moved or deleted.
	Given []string `json:"given,omitempty"`
	// FormerPeers are the other API servers as last seen. They outlast a reset, so that the node founds no cluster beside theirs.
	FormerPeers []string `json:"formerPeers,omitempty"`
	// Addresses are the node's own as last seen, for when the network is late or offers more.
	Addresses []netip.Prefix `json:"addresses,omitempty"`
	// Interface is the one that had the first of them.
	Interface string `json:"interface,omitempty"`
	// Archives are the imported image archives, by path.
	Archives map[string]Archive `json:"archives,omitempty"`
}

// Intent is synced before kubeadm init or join runs. Only under it may files be set aside.
type Intent struct {
	// Cluster has the role that was acted on: controlplane for an init node that joins.
	Cluster domain.ClusterContext `json:"cluster"`
	// File is the fingerprint of the cloud-config that it was begun with.
	File   string           `json:"file"`
	Layout nodefiles.Layout `json:"layout"`
	// Version is that of the kubelet that it was begun with.
	Version domain.Version `json:"version,omitzero"`
	// Kubelet is the cluster's configuration as it was before a join fetched it.
	Kubelet domain.Document `json:"kubelet,omitempty"`
	// Served says that this node's API server has answered, so its data may matter.
	Served bool `json:"served,omitempty"`
}

// Member is a node that belongs to a cluster.
type Member struct {
	// Cluster is the last good cloud-config; nil if the node has never had one.
	Cluster *domain.ClusterContext `json:"cluster,omitempty"`
	// ClusterID is the UID of kube-system in the one cluster that a control plane may serve.
	ClusterID string `json:"clusterID,omitempty"`
	// Lineage is that cluster's, as last seen.
	Lineage Lineage `json:"lineage,omitempty"`
	// Endpoints is nil for as long as the node uses the one in Cluster.
	Endpoints *Endpoints `json:"endpoints,omitempty"`
	// SeatOwed says that a control plane's Node may have been made anew, without its label and its taint.
	SeatOwed bool `json:"seatOwed,omitempty"`
	// Reboot is one that the node has been drained for.
	Reboot *Reboot `json:"reboot,omitempty"`
	// Generation is that of the cluster's settings when Cluster took effect.
	Generation int `json:"generation,omitempty"`
	// Adopted says that Cluster has not yet been compared with the cluster's settings.
	Adopted bool `json:"adopted,omitempty"`
	// Version is that of the kubelet that this node may run.
	Version  domain.Version `json:"version"`
	Applied  settings.Node  `json:"applied"`
	Rejected *Rejection     `json:"rejected,omitempty"`
	// JoinSecrets are those that the file had when the cluster was last told.
	JoinSecrets JoinSecrets `json:"joinSecrets,omitzero"`
	// GivenUp is the cluster's record as last seen, which a restore on this node carries over.
	GivenUp JoinRecord `json:"givenUp,omitzero"`
	// BackupOwed says that this node's newest backup is outdated, as when it holds secrets that have been given up.
	BackupOwed bool `json:"backupOwed,omitempty"`
	// Addons, by name, and GitOps are this node's own as they were when it last compared them with the cluster's.
	Addons map[string]settings.Seen `json:"addons,omitempty"`
	GitOps settings.Seen            `json:"gitops,omitzero"`
}

// Change is synced, after a checkpoint of the node's files, before they are touched.
type Change struct {
	// Upgrade is the version being moved to; zero for a change that is undone if it is interrupted.
	Upgrade domain.Version `json:"upgrade,omitzero"`
	// First says that this control plane runs `upgrade apply`.
	First bool `json:"first,omitempty"`
	// KubeletOnly says that the control plane is not involved.
	KubeletOnly bool `json:"kubeletOnly,omitempty"`
	// From is the kubelet that the node goes back to if the new one does not work, and FromSandbox its pause image.
	From        domain.Version `json:"from,omitzero"`
	FromSandbox string         `json:"fromSandbox,omitempty"`
	// Renewal says that only certificates change.
	Renewal bool `json:"renewal,omitempty"`
	// KubeProxy is kube-proxy's configuration from before, once that has been touched.
	KubeProxy domain.Document `json:"kubeProxy,omitempty"`
}

// Reset is what a reset must still clean up.
type Reset struct {
	Layout nodefiles.Layout `json:"layout"`
	// RootPath is where the old provider's markers are.
	RootPath string `json:"rootPath,omitempty"`
}

// Archive is an image archive as it was when it was imported.
type Archive struct {
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Images   []string  `json:"images,omitempty"`
}

// LastGood is the cloud-config that the node falls back on, or nil.
func (s Node) LastGood() *domain.ClusterContext {
	switch {
	case s.Member != nil:
		return s.Member.Cluster
	case s.Intent != nil:
		return &s.Intent.Cluster
	}
	return nil
}

// File is where the state is.
var File = store.File[Node]{
	Path: paths.State, Format: format, Mending: "the service moves it aside, and adopts the node again as it is",
	AssignedWhole: [][]string{
		{"archives"}, {"intent", "cluster"}, {"member", "applied"}, {"member", "joinSecrets"}, {"member", "addons"}, {"member", "gitops"},
	},
	FormatOf: func(s *Node) *int { return &s.Format },
}
