package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/fakeapi"
)

func answering(t *testing.T, code int) (server *httptest.Server, requests *atomic.Int32) {
	t.Helper()
	requests = new(atomic.Int32)
	server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(code)
	}))
	t.Cleanup(server.Close)
	return server, requests
}

func TestFailover(t *testing.T) {
	for _, tt := range []struct {
		name  string
		first int
		// asked counts the requests that each server gets from two calls.
		asked [2]int32
	}{
		{"first is well", http.StatusOK, [2]int32{2, 0}},
		{"a refusal is an answer", http.StatusForbidden, [2]int32{2, 0}},
		{"first is unwell, and not asked again", http.StatusServiceUnavailable, [2]int32{1, 2}},
		{"first is busy", http.StatusTooManyRequests, [2]int32{1, 2}},
		{"first is down", 0, [2]int32{0, 2}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			first, askedFirst := answering(t, tt.first)
			second, askedSecond := answering(t, http.StatusOK)
			if tt.first == 0 {
				first.Close()
			}
			c, err := New(linux.Network{}, &rest.Config{Host: first.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			c.Also(second.Listener.Addr().String())
			for range 2 {
				if err := c.Check(t.Context(), "/readyz"); (err != nil) != (tt.first == http.StatusForbidden) {
					t.Errorf("got %v", err)
				}
			}
			if got := [2]int32{askedFirst.Load(), askedSecond.Load()}; got != tt.asked {
				t.Errorf("the servers got %v requests, want %v", got, tt.asked)
			}
		})
	}
}

func TestABusyServerIsAskedAgain(t *testing.T) {
	for busyFor, served := range map[time.Duration]bool{2 * time.Second: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			server, c := newAPIServer()
			fakeapi.Put(server, nodes+"/a", `{}`)
			start := time.Now()
			server.Intercept(func(*http.Request) int {
				if time.Since(start) < busyFor {
					return http.StatusTooManyRequests
				}
				return 0
			})
			err := c.patch(t.Context(), nodes+"/a", map[string]any{"kind": "Node"})
			if served != (server.Get(nodes+"/a").Get("kind") == "Node") || served != (err == nil) || !served && !Is(err, http.StatusTooManyRequests) || time.Since(start) > requestTimeout {
				t.Errorf("busy for %s: got %v after %s", busyFor, err, time.Since(start))
			}
		})
	}
}

func TestAServerThatHasLoadedNoRolesIsUnwellAndNotRefusing(t *testing.T) {
	for readyz, want := range map[int]int{http.StatusForbidden: http.StatusServiceUnavailable, http.StatusOK: http.StatusForbidden} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/readyz" {
				w.WriteHeader(readyz)
			} else {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = fmt.Fprintf(w, `{"kind": "Status", "message": "forbidden: User \"admin\" cannot get path \"%s\""}`, r.URL.Path)
		}))
		defer server.Close()
		if _, err := Over(http.DefaultTransport, server.URL, "").Node(t.Context(), "cp1"); !Is(err, want) {
			t.Errorf("with /readyz at %d: got %v, want the code %d", readyz, err, want)
		}
	}
}
