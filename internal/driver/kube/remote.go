package kube

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"kairos-kubeadm/internal/machine"
)

// AsKubectl makes a client for an operator's computer. It runs credential plugins and uses proxies as kubectl does.
func AsKubectl(config *rest.Config) (*Client, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	return Over(transport, server.String(), ""), nil
}

// Outside makes a node's client for another cluster. It uses config's proxy,
// and trusts the PEM certificates in alsoTrusted beside config's CA or, without one, the system's.
func Outside(network machine.Network, config *rest.Config, alsoTrusted []string) (*Client, error) {
	// With nothing else set, client-go would return no TLS settings to add to.
	explicit := rest.CopyConfig(config)
	explicit.NextProtos = []string{"http/1.1"}
	tlsConfig, err := rest.TLSConfigFor(explicit)
	if err != nil {
		return nil, err
	}
	if tlsConfig.RootCAs == nil {
		if tlsConfig.RootCAs, err = x509.SystemCertPool(); err != nil {
			tlsConfig.RootCAs = x509.NewCertPool()
		}
	}
	tlsConfig.RootCAs.AppendCertsFromPEM([]byte(strings.Join(alsoTrusted, "\n")))
	return Over(network.HTTP(&http.Transport{
		Proxy:               config.Proxy,
		TLSClientConfig:     tlsConfig,
		DialContext:         (&net.Dialer{Timeout: requestTimeout}).DialContext,
		TLSHandshakeTimeout: requestTimeout,
		IdleConnTimeout:     requestTimeout,
	}), config.Host, config.BearerToken), nil
}

// Server is the URL that the client tries first, without any password.
func (c *Client) Server() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	server, err := url.Parse(c.servers[0])
	if err != nil {
		return ""
	}
	server.User = nil
	return server.String()
}

// DeleteUnchanged removes the object at path, if it is there. It fails with a conflict if that is no longer as it was seen.
func (c *Client) DeleteUnchanged(ctx context.Context, path string, seen metav1.ObjectMeta) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:      metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion},
	})
	if err != nil {
		return err
	}
	_, err = c.send(ctx, http.MethodDelete, path, body)
	return ignore(err, http.StatusNotFound)
}
