package hub

import (
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
)

// Connect makes a node's client for its hub. env may name a proxy, and caCerts are trusted too.
func Connect(network machine.Network, access domain.HubAccess, env map[string]string, caCerts []string) (*kube.Client, error) {
	proxies := httpproxy.Config{HTTPSProxy: env[domain.HTTPSProxy], NoProxy: env[domain.NoProxy]}
	if access.Proxy != "" {
		proxies = httpproxy.Config{HTTPSProxy: string(access.Proxy)}
	}
	proxy := proxies.ProxyFunc()
	return kube.Outside(network, &rest.Config{
		Host: access.Server, BearerToken: string(access.Token),
		Proxy: func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
		TLSClientConfig: rest.TLSClientConfig{
			CAData: []byte(access.CA), ServerName: access.ServerName, CertData: []byte(access.ClientCert), KeyData: []byte(access.ClientKey),
		},
	}, caCerts)
}
