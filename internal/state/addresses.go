package state

import (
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
	// Follow is this control plane's new address, if its old one was the endpoint and the cluster has yet to move.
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
