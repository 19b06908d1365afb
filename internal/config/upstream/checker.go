// Package upstream describes and checks the Kubernetes documents in a block's `config`: kubeadm's, the kubelet's and kube-proxy's.
package upstream

import (
	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
)

// Checker holds what the checks of one reading share.
type Checker struct {
	reading.Reading
	// Member says that the node already belongs to a cluster.
	Member bool
	// Config is the block's key of that name.
	Config   *reading.Entry
	Role     domain.Role
	Endpoint domain.Endpoint
	// Stated is the config's own kubernetesVersion, if it names a release.
	Stated domain.Version
}

// CheckDocuments needs the role and the endpoint. It may put a value into its clean form.
func (l *Checker) CheckDocuments() {
	l.checkDocumentTypes()
	l.checkSectionsForRole()
	l.checkVersion()
	l.dropDerivedFields()
	l.moveTimeouts()
	l.checkCluster()
	l.checkEtcd()
	l.checkFeatureGates()
	l.checkNodes()
	l.checkDiscovery()
	l.checkNetworking()
	l.checkKubelet()
}
