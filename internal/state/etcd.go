package state

import "slices"

// Lineage has an ID for each time that a cluster was restored or recovered, oldest first. Its copies share their keys and
// their own ID, so only this tells which has taken the other's place.
type Lineage []string

// Succeeds reports whether l comes from other, by at least one more restore or recovery.
func (l Lineage) Succeeds(other Lineage) bool {
	return len(l) > len(other) && slices.Equal(l[:len(other)], other)
}

// Rebuild makes a cluster of one member from this node's own data.
type Rebuild struct {
	// ID is its entry in the lineage.
	ID string `json:"id"`
	// MayUseBackup says that there is consent to a restore, should the data turn out to be of no use.
	MayUseBackup bool `json:"mayUseBackup,omitempty"`
	// Built says that the new data is ready, and Installed that it is in its place.
	Built     bool `json:"built,omitempty"`
	Installed bool `json:"installed,omitempty"`
}

// Rejoin gives this node a new etcd member, which gets its data from the others.
type Rejoin struct {
	// Lineage is that of the cluster to join. LeftBehind says that it has gone on without this node.
	Lineage    Lineage `json:"lineage,omitempty"`
	LeftBehind bool    `json:"leftBehind,omitempty"`
	// Left says that the former member is gone, and its data set aside.
	Left bool `json:"left,omitempty"`
}

// HoldsKubelet reports whether the node's files or its data are not fit to run, until work on them has got further.
func (s Node) HoldsKubelet() bool {
	return s.Restore.HoldsKubelet() || s.Rebuild != nil && !s.Rebuild.Installed || s.Rejoin != nil && !s.Rejoin.Left
}

// LineageOf is what the node knows of a cluster's.
func (s Node) LineageOf(clusterID string) Lineage {
	switch {
	case s.Restore != nil && s.Restore.ClusterID == clusterID:
		return s.Restore.Lineage
	case s.Member != nil && s.Member.ClusterID == clusterID:
		return s.Member.Lineage
	}
	return nil
}
