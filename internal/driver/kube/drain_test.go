package kube

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/tests/fakeapi"
)

// withPods gives node "a" one pod of each sort. The budget of "guarded" refuses until the given time.
func withPods(t *testing.T, server *fakeapi.Server, guardedUntil time.Time) (evicted *[]string) {
	t.Helper()
	fakeapi.Put(server, nodes+"/a", `{}`)
	const pod = `{"metadata":{"name":%q,"namespace":"apps","ownerReferences":[{"kind":%q,"controller":%t}]},"spec":{"nodeName":"a"},"status":{"phase":%q}}`
	for name, owner := range map[string]string{"web": "ReplicaSet", "guarded": "StatefulSet", "agent": "DaemonSet", "static": "Node", "bare": ""} {
		fakeapi.Put(server, "/api/v1/pods/"+name, fmt.Sprintf(pod, name, owner, owner != "", "Running"))
	}
	fakeapi.Put(server, "/api/v1/pods/done", fmt.Sprintf(pod, "done", "Job", true, "Succeeded"))
	evicted = new([]string)
	server.Intercept(func(r *http.Request) int {
		name := path.Base(path.Dir(r.URL.Path))
		switch {
		case r.Method == http.MethodDelete, r.URL.Path == "/api/v1/pods" && r.URL.Query().Get("fieldSelector") != "spec.nodeName=a":
			return http.StatusForbidden
		case path.Base(r.URL.Path) != "eviction":
			return 0
		case name == "guarded" && time.Now().Before(guardedUntil):
			return http.StatusTooManyRequests
		}
		server.Delete("/api/v1/pods/" + name)
		*evicted = append(*evicted, name)
		return http.StatusCreated
	})
	return evicted
}

func TestDrain(t *testing.T) {
	for _, tt := range []struct {
		name           string
		guarded, limit time.Duration
		evicted        []string
		left           bool
	}{
		{"waits for a budget", time.Minute, time.Hour, []string{"web", "guarded"}, false},
		{"never breaks one", time.Hour, time.Minute, []string{"web"}, true},
		{"only cordons with no time", 0, 0, nil, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, c := newAPIServer()
			start := time.Now()
			evicted := withPods(t, server, start.Add(tt.guarded))
			err := c.Drain(t.Context(), "a", tt.limit)
			if _, left := errors.AsType[PodsLeftError](err); left != tt.left || !left && err != nil || left && !strings.Contains(err.Error(), "apps/guarded") {
				t.Errorf("%s: got %v", tt.name, err)
			}
			if !slices.Equal(*evicted, tt.evicted) || time.Since(start) > tt.limit || server.Get(nodes+"/a").Get("spec", "unschedulable") != true {
				t.Errorf("%s: evicted %q in %s from %v", tt.name, *evicted, time.Since(start), server.Get(nodes+"/a"))
			}
		})
	}
}

func TestOurCordonIsToldFromAnOperators(t *testing.T) {
	for before, ours := range map[string]bool{`{}`: true, `{"spec":{"unschedulable":true}}`: false} {
		server, c := newAPIServer()
		fakeapi.Put(server, nodes+"/a", before)
		// Twice, as after a power cut.
		if err := errors.Join(c.Drain(t.Context(), "a", 0), c.Drain(t.Context(), "a", 0)); err != nil {
			t.Fatal(err)
		}
		if node, _ := c.Node(t.Context(), "a"); CordonedByUs(node) != ours {
			t.Errorf("%s: the cordon is ours: %v", before, !ours)
		}
		if !ours {
			continue
		}
		err := c.Uncordon(t.Context(), "a")
		if node, _ := c.Node(t.Context(), "a"); err != nil || node.Spec.Unschedulable || CordonedByUs(node) {
			t.Errorf("Uncordon left %v (%v)", server.Get(nodes+"/a"), err)
		}
	}
}

func TestABudgetHoldsUpNoOtherPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := newAPIServer()
		start := time.Now()
		evicted := withPods(t, server, start.Add(time.Hour))
		if err := c.evictAll(t.Context(), "a"); err == nil || !slices.Equal(*evicted, []string{"web"}) || time.Since(start) > 0 {
			t.Errorf("evicted %q in %s (%v)", *evicted, time.Since(start), err)
		}
	})
}
