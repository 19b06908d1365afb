package concern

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
	memory := NewMemory()
	pass := func(want string) {
		t.Helper()
		s := &Node{memory: memory}
		s.Hostname, s.State.Member = "worker1", &Member{}
		err := s.lookAsWorker(t.Context(), client)
		var got []string
		for len(asked) > 0 {
			got = append(got, <-asked)
		}
		if err != nil || strings.Join(got, " ") != want || s.Cluster.Live.Kubelet.Get("maxPods") == nil || (s.Cluster.Node != nil) != strings.Contains(want, "worker1") {
			t.Fatalf("asked for %v, want %s; learnt %+v, %v", got, want, s.Cluster, err)
		}
	}
	pass("kubelet-config worker1")
	pass("kubelet-config")
	memory.worker.nodeRead = memory.worker.nodeRead.Add(-nodeCheck - time.Second)
	pass("worker1")
	pass("kubelet-config")
}
