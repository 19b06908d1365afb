// Package kubetest gives the tests of other packages a client of the fake API server.
package kubetest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine/linux"
)

// Client serves a fakeapi.Server, or a handler in front of one, on a loopback port until the test ends.
func Client(t testing.TB, server http.Handler) *kube.Client {
	served := httptest.NewServer(server)
	t.Cleanup(served.Close)
	client, err := kube.New(linux.Network{}, &rest.Config{Host: served.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}
