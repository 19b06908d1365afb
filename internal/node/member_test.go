package node

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/report/logging"
	"kairos-kubeadm/internal/state"
)

func TestASettledWorkerMakesOneRequestAPass(t *testing.T) {
	asked := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- path.Base(r.URL.Path)
		_, _ = io.WriteString(w, `{"metadata": {"annotations": {"a": "b"}}, "data": {"kubelet": "maxPods: 7"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	}))
	defer server.Close()
	client, err := kube.New(linux.Network{}, &rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	n := New(linux.Machine, logging.New(io.Discard))
	pass := func(want string) {
		t.Helper()
		s := &step{Node: n}
		s.Hostname, s.State.Member = "worker1", &state.Member{}
		err := s.observeAsWorker(t.Context(), client)
		var got []string
		for len(asked) > 0 {
			got = append(got, <-asked)
		}
		if err != nil || strings.Join(got, " ") != want || s.Member.Live.Kubelet.Get("maxPods") == nil || (s.Member.Annotations["a"] == "b") != strings.Contains(want, "worker1") {
			t.Fatalf("asked for %v, want %s; learnt %+v, %v", got, want, s.Member, err)
		}
	}
	pass("kubelet-config worker1")
	pass("kubelet-config")
	n.nodeRead = n.nodeRead.Add(-nodeCheck - time.Second)
	pass("worker1")
	pass("kubelet-config")
}
