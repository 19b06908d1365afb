package domain

import "time"

// Hub is the `hub` section of `config`.
type Hub struct {
	Access       HubAccess    `json:"access"`
	Registration Registration `json:"registration"`
}

// HubAccess is how a node reaches the hub. Certificates and keys are PEM.
type HubAccess struct {
	Server string `json:"server"`
	// CA is empty where the system's CAs vouch for the hub.
	CA         string `json:"ca,omitempty"`
	ServerName string `json:"serverName,omitempty"`
	// Proxy is a kubeconfig's proxy-url, which may hold a password.
	Proxy      Token  `json:"proxy,omitempty"`
	Token      Token  `json:"token,omitempty"`
	ClientCert string `json:"clientCert,omitempty"`
	ClientKey  Token  `json:"clientKey,omitempty"`
}

// Registration is what a hub is told of a cluster. It holds no secret.
type Registration struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Address is the URL at which the hub reaches the cluster. Empty stands for the usual one.
	Address     string `json:"address,omitempty"`
	ClusterRole string `json:"clusterRole"`
	// An entry is made in each of these namespaces of the hub that is not empty.
	ArgoCDNamespace  string `json:"argoCDNamespace,omitempty"`
	ProfileNamespace string `json:"profileNamespace,omitempty"`
	// TokenLifetime is how long each of the hub's tokens lasts. Zero is for ever.
	TokenLifetime time.Duration `json:"tokenLifetime,omitempty"`
}

// DefaultHubRole is what Argo CD needs to deploy anything.
const DefaultHubRole = "cluster-admin"

// Redacted returns a copy that is safe to show.
func (h *Hub) Redacted() *Hub {
	if h == nil {
		return nil
	}
	shown := *h
	for _, secret := range []*Token{&shown.Access.Proxy, &shown.Access.Token, &shown.Access.ClientKey} {
		if *secret != "" {
			*secret = "REDACTED"
		}
	}
	return &shown
}
