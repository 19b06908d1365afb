package state

import (
	"slices"
	"strings"

	"kairos-kubeadm/domain"
)

// Move takes a control plane to another address.
type Move struct {
	// From are the addresses that its files may still name.
	From []string `json:"from"`
	To   string   `json:"to"`
	// Listed are the host:port under which etcd may list its member.
	Listed []string `json:"listed,omitempty"`
}

// Endpoints are a member's, once they have differed from its file's.
type Endpoints struct {
	// InUse is where the node looks for its cluster.
	InUse domain.Endpoint `json:"inUse"`
	// File is the file's as it last took effect. Only a change from that is news for the cluster.
	File domain.Endpoint `json:"file"`
	// Follow is where the cluster has yet to be moved although no file asks for it, as when this node's old address was the endpoint.
	Follow domain.Endpoint `json:"follow,omitzero"`
	// FormerVIP is held too, until every node has left it.
	FormerVIP *domain.VIP `json:"formerVIP,omitempty"`
}

// EndpointsWith are the member's beside a file that is about to take effect. They are zero if it has never had one.
func (m *Member) EndpointsWith(file domain.ClusterContext) (e Endpoints) {
	switch {
	case m.Endpoints != nil:
		e = *m.Endpoints
	case m.Cluster != nil && !m.Adopted:
		e = Endpoints{InUse: m.Cluster.Endpoint, File: m.Cluster.Endpoint}
	default:
		return Endpoints{InUse: file.Endpoint, File: file.Endpoint}
	}
	if was := m.Cluster; was != nil && was.VIP != nil && was.Endpoint == e.InUse && file.Endpoint != e.InUse {
		e.FormerVIP = was.VIP
	}
	return e
}

// Accept has a file take effect, but for its endpoint, which moves only when the cluster's has.
func (m *Member) Accept(file domain.ClusterContext) {
	if e := m.EndpointsWith(file); m.Endpoints != nil || e.File != file.Endpoint {
		m.Endpoints = &e
	}
	m.Cluster = &file
}

// EndpointRecord is a cluster's, once its endpoint has begun to move.
type EndpointRecord struct {
	Current domain.Endpoint `json:"current,omitzero"`
	// Next are those that a control plane has asked for, and that every API server's certificate is to name.
	Next []domain.Endpoint `json:"next,omitempty"`
	// Former are those that the nodes are to leave.
	Former []domain.Endpoint `json:"former,omitempty"`
}

// HasLeft reports whether the cluster has moved away from a host:port.
func (r EndpointRecord) HasLeft(address string) bool {
	return slices.ContainsFunc(r.Former, func(former domain.Endpoint) bool { return strings.EqualFold(former.String(), address) })
}

// MovedTo is the record after a move.
func (r EndpointRecord) MovedTo(next domain.Endpoint) EndpointRecord {
	const kept = 32
	former := slices.DeleteFunc(append(slices.Clone(r.Former), r.Current), func(e domain.Endpoint) bool { return e == next || e.Host == "" })
	return EndpointRecord{Current: next, Former: former[max(0, len(former)-kept):]}
}
