package state

import (
	"slices"

	"kairos-kubeadm/domain"
)

// Lineage has an ID for each time that a cluster was restored or recovered, oldest first. Its copies share their keys and
// their own ID, so only this tells which has taken the other's place.
type Lineage []string

// Succeeds reports whether l comes from other, by at least one more restore or recovery.
func (l Lineage) Succeeds(other Lineage) bool {
	return len(l) > len(other) && slices.Equal(l[:len(other)], other)
}

// Includes reports whether l is other, or succeeds it.
func (l Lineage) Includes(other Lineage) bool { return slices.Equal(l, other) || l.Succeeds(other) }

// Tip stands for a cluster's whole lineage, since no ID is used twice.
func (l Lineage) Tip(clusterID string) string {
	if len(l) == 0 {
		return clusterID
	}
	return l[len(l)-1]
}

// FormerTips are those of the last few lineages that l succeeds, which fit into a datagram.
func (l Lineage) FormerTips(clusterID string) (tips []string) {
	for i := max(0, len(l)-8); i < len(l); i++ {
		tips = append(tips, l[:i].Tip(clusterID))
	}
	return tips
}

// Then is the lineage after a restore or a recovery with an ID, which may be empty, on a node that knew of known.
func (l Lineage) Then(known Lineage, id string) Lineage {
	if slices.Contains(l, id) {
		return l
	}
	if known.Succeeds(l) {
		l = known
	}
	return domain.Distinct(append(slices.Clone(l), id))
}

// Rebuild makes a cluster of one member from this node's own data. It is synced once the new data is ready beside the old.
type Rebuild struct {
	// ID is its entry in the lineage. It is empty if nobody has asked for it, so that no other member gives way.
	ID string `json:"id,omitempty"`
	// Installed says that the new data is in its place.
	Installed bool `json:"installed,omitempty"`
}

// Rejoin gives this node a new etcd member, which gets its data from the others.
type Rejoin struct {
	// Lineage is that of the cluster to join.
	Lineage Lineage `json:"lineage,omitempty"`
	// Left says that the former member is gone and its data set aside, and that etcd's manifest founds no cluster.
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
