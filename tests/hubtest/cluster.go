// Package hubtest serves a fake API as a hub or its member, for unit and CLI tests.
package hubtest

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/fakeapi"
)

// What every Cluster starts with.
const (
	Token      = "hush-operator-token"
	ProfileAPI = "/apis/multicluster.x-k8s.io/v1alpha1"
	AdminRole  = "/apis/rbac.authorization.k8s.io/v1/clusterroles/cluster-admin"
)

// Cluster answers on a loopback port to those who know Token, and issues service accounts' tokens.
type Cluster struct {
	fakeapi.Server
	URL string
	// CA is PEM.
	CA string
}

// New starts a cluster whose kube-system has the UID id.
func New(t testing.TB, id string) *Cluster {
	c := &Cluster{}
	c.Put("/version", domain.Document{"gitVersion": "v1.34.3"})
	c.Put("/api/v1/namespaces/kube-system", domain.Document{"metadata": map[string]any{"uid": id}})
	c.Put(ProfileAPI, domain.Document{"resources": []any{map[string]any{"name": "clusterprofiles"}}})
	c.Put(AdminRole, domain.Document{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+Token {
			c.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	c.URL, c.CA = server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	c.PublishCA(c.CA)
	return c
}

// Put stores an object.
func (c *Cluster) Put(path string, object domain.Document) { fakeapi.Put(&c.Server, path, object) }

// PublishCA does what the controller manager does with its CA bundle.
func (c *Cluster) PublishCA(bundle string) {
	c.Put("/api/v1/namespaces/kube-system/configmaps/kube-root-ca.crt", domain.Document{"data": map[string]any{"ca.crt": bundle}})
}
