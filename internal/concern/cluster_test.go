package concern

import (
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/kubetest"
)

func TestASettledWorkerMakesOneRequestAPass(t *testing.T) {
	asked := make(chan string, 10)
	server := &fakeapi.Server{}
	fakeapi.Put(server, "/api/v1/namespaces/kube-system/configmaps/kubelet-config", `{"data": {"kubelet": "maxPods: 7"}}`)
	fakeapi.Put(server, "/api/v1/nodes/worker1", `{"metadata": {"annotations": {"a": "b"}}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	server.Intercept(func(r *http.Request) int { asked <- path.Base(r.URL.Path); return 0 })
	client := kubetest.Client(t, server)
	memory := NewMemory()
	pass := func(want string) {
		t.Helper()
		s := &Node{memory: memory}
		s.Hostname, s.State.Member = "worker1", &state.Member{}
		err := s.lookAsWorker(t.Context(), client)
		var got []string
		for len(asked) > 0 {
			got = append(got, <-asked)
		}
		if err != nil || strings.Join(got, " ") != want || s.Cluster.Live.Kubelet.Get("maxPods") == nil || s.Cluster.Spare != (want == "") || (s.Cluster.Node != nil) != strings.Contains(want, "worker1") {
			t.Fatalf("asked for %v, want %s; learnt %+v, %v", got, want, s.Cluster, err)
		}
	}
	pass("kubelet-config kairos-kubeadm worker1")
	pass("kubelet-config")
	memory.worker.nodeRead = memory.worker.nodeRead.Add(-nodeCheck - time.Second)
	pass("worker1")
	pass("kubelet-config")
	memory.worker.spared = memory.worker.spared.Add(-spareTime - time.Second)
	pass("")
	pass("kubelet-config")
	memory.worker.recordRead = memory.worker.recordRead.Add(-spareTime - time.Second)
	pass("kairos-kubeadm")
	pass("kubelet-config")
}
