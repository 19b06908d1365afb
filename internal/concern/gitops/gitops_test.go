package gitops

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine/linux"
)

func TestNewRunKeepsTheFieldsOfALaterReleaseButNotThoseOfTheLastRun(t *testing.T) {
	stored := []byte(`{"metadata":{"name":"` + ourName + `","resourceVersion":"1"},"data":{"record.json":"{\"later\":1,\"run\":{\"later\":2}}"}}`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/configmaps/"+ourName) {
			_, _ = io.WriteString(w, "{}")
			return
		}
		if r.Method == http.MethodPut {
			stored, _ = io.ReadAll(r.Body)
		}
		_, _ = w.Write(stored)
	}))
	defer server.Close()
	client, err := kube.New(linux.Network{}, &rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if err := (Node{Settings: &domain.GitOps{}}).Start(t.Context(), client, Site{}); err != nil {
		t.Fatal(err)
	}
	configMap, err := kube.Get[corev1.ConfigMap](t.Context(), client, "/api/v1/namespaces/kube-system/configmaps/"+ourName)
	var got domain.Document
	if err != nil || json.Unmarshal([]byte(configMap.Data["record.json"]), &got) != nil ||
		got.Text("run", "job") == "" || got.Get("later") == nil || got.Get("run", "later") != nil {
		t.Errorf("the record is %v (%v)", got, err)
	}
}
