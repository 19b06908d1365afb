package state

import (
	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/nodefiles"
)

// RestoreStage is what a restore has to do next. Each can be run again from its start.
type RestoreStage string

// The stages, in order.
const (
	// RestoreSetAside moves the node's present data and keys out of the way.
	RestoreSetAside RestoreStage = "SetAside"
	// RestoreInstall puts the backup's in their place. All that it finds there is its own.
	RestoreInstall RestoreStage = "Install"
	// RestoreStart runs the control plane and tidies the restored cluster.
	RestoreStart RestoreStage = "Start"
)

// Restore is a restore that was begun and not finished. It is synced once the
// backup has been verified and unpacked, and before anything else is touched.
type Restore struct {
	Stage RestoreStage `json:"stage"`
	// Directory holds the unpacked backup until the restore is through.
	Directory string `json:"directory"`
	// Config is the cloud-config that it was begun with, and Version the image's.
	Config  domain.ClusterContext `json:"config"`
	Version domain.Version        `json:"version"`
	// Node and APIAddress, a host:port, are what this control plane becomes.
	Node       string `json:"node"`
	APIAddress string `json:"apiAddress"`
	// Cluster and Kubelet are the settings in the backup.
	Cluster domain.Document `json:"cluster"`
	Kubelet domain.Document `json:"kubelet"`
	// ClusterID is the backup's. GivenUp is what this node knew that cluster to have given up, maybe after the backup.
	ClusterID string     `json:"clusterID,omitempty"`
	GivenUp   JoinRecord `json:"givenUp,omitzero"`
	// Lineage is that cluster's as far as this node knew it, and Endpoint where its nodes look for it now.
	Lineage  Lineage         `json:"lineage,omitempty"`
	Endpoint domain.Endpoint `json:"endpoint,omitzero"`
	// Unasked says that the node has begun it by itself, so that no other member gives way.
	Unasked bool `json:"unasked,omitempty"`
	// Former is where the node kept its data before.
	Former nodefiles.Layout `json:"former"`
	// Kept are the certificates and kubeconfigs of an external CA, which cannot be made again.
	Kept []string `json:"kept,omitempty"`
	// Files are the backup's other files that the node lacks, or has with other content.
	Files []string `json:"files,omitempty"`
}

// HoldsKubelet reports whether the node's files are not fit to run. It is safe on nil.
func (r *Restore) HoldsKubelet() bool { return r != nil && r.Stage != RestoreStart }

// GivenUpBy is what the node knows a cluster to have given up.
func (s Node) GivenUpBy(clusterID string) JoinRecord {
	switch {
	case s.Restore != nil && s.Restore.ClusterID == clusterID:
		return s.Restore.GivenUp
	case s.Member != nil && s.Member.ClusterID == clusterID:
		return s.Member.GivenUp
	}
	return JoinRecord{}
}
