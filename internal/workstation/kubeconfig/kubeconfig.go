// Package kubeconfig issues a user's kubeconfig from a cluster's CA, and merges
// it into a file without losing anything that the file holds.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	v1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
)

// Cluster is what it takes to issue kubeconfigs.
type Cluster struct {
	Name     string
	Endpoint domain.Endpoint
	CA       pki.Pair
	// FormerHashes are those of the CAs that it has had before.
	FormerHashes []string
	// Through, if set, is another way to the Endpoint.
	Through domain.Endpoint
}

// ParseServer reads a host with or without a port, or its https:// URL. Without a port, a host has Kubernetes's and a URL has 443.
func ParseServer(text string) (domain.Endpoint, error) {
	const want = "write host:port or https://host:port, with no path"
	if strings.Contains(text, "://") {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "https" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
			return domain.Endpoint{}, errors.New(want)
		}
		text = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	}
	server, err := domain.ParseEndpoint(text)
	if err != nil {
		return server, fmt.Errorf("%w; %s", err, want)
	}
	return server, nil
}

// entry checks the API server's certificate for the endpoint, which it names, whichever way leads there.
func (c Cluster) entry() v1.Cluster {
	entry := v1.Cluster{Server: "https://" + c.Endpoint.String(), CertificateAuthorityData: c.CA.Cert}
	if c.Through.Host != "" {
		entry.Server, entry.TLSServerName = "https://"+c.Through.String(), c.Endpoint.Host
	}
	return entry
}

// Access is one user's way into one cluster.
type Access struct {
	cluster      v1.NamedCluster
	user         v1.NamedAuthInfo
	formerHashes []string
}

// Issue makes a new key, and a certificate for it that expires at until.
func (c Cluster) Issue(user string, groups []string, until time.Time) (Access, error) {
	// A secrets file keeps the certificate that the cluster was founded with, which the cluster has since extended too.
	var err error
	if c.CA.Cert, err = pki.Extended(c.CA, time.Now(), pki.CALifetime); err != nil {
		return Access{}, err
	}
	if _, end := pki.Validity(c.CA.Cert); !end.IsZero() && until.After(end) {
		return Access{}, fmt.Errorf("the cluster's CA lasts only until %s; check the clock, or ask for a shorter --ttl", end.UTC().Format(time.RFC3339))
	}
	pair, err := pki.ClientUntil(c.CA, until, user, groups...)
	return Access{
		formerHashes: c.FormerHashes,
		cluster:      v1.NamedCluster{Name: c.Name, Cluster: c.entry()},
		user:         v1.NamedAuthInfo{Name: user + "@" + c.Name, AuthInfo: v1.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
	}, err
}

// Context is the name of the context, USER@CLUSTER.
func (a Access) Context() string { return a.user.Name }

// YAML is a kubeconfig with nothing else in it.
func (a Access) YAML() ([]byte, error) {
	config := v1.Config{CurrentContext: a.Context()}
	if err := a.addTo(&config); err != nil {
		return nil, err
	}
	return yaml.Marshal(config)
}
