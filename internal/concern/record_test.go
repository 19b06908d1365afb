package concern

import (
	"errors"
	"net/http"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/fakeapi"
)

func TestRecordUpdatesAddUpAndNodesMayReadThem(t *testing.T) {
	server, c := newAPIServer()
	version := domain.Version{Major: 1, Minor: 34}
	err := errors.Join(
		UpdateRecord(t.Context(), c, func(r *Record) { r.OldestAPIServer = version }),
		UpdateRecord(t.Context(), c, func(r *Record) { r.Settings.Generation++ }),
	)
	if got, _ := ReadRecord(t.Context(), c); err != nil || got.OldestAPIServer != version || got.Settings.Generation != 1 {
		t.Errorf("got %+v (%v)", got, err)
	}
	if server.Get(rbac+"/roles/kairos-kubeadm").Get("rules") == nil || server.Get(rbac+"/rolebindings/kairos-kubeadm").Get("subjects") == nil {
		t.Error("nodes were given no right to the record")
	}
}

func TestOnlyARecordThatWasNeverPublishedIsEmpty(t *testing.T) {
	server, c := newAPIServer()
	for code, empty := range map[int]bool{http.StatusNotFound: true, http.StatusForbidden: true, http.StatusUnauthorized: false, http.StatusInternalServerError: false} {
		server.Intercept(fakeapi.RefuseAll(code))
		if _, err := ReadRecord(t.Context(), c); (err == nil) != empty {
			t.Errorf("status %d: got %v", code, err)
		}
	}
}

func TestRecordKeepsTheFieldsOfALaterRelease(t *testing.T) {
	server, c := newAPIServer()
	fakeapi.Put(server, recordPath, `{"metadata":{"name":"kairos-kubeadm"},"data":{"record.json":
		"{\"later\":1,\"encrypting\":true,\"join\":{\"later\":2},\"settings\":{\"generation\":1,\"later\":3}}"}}`)
	err := UpdateRecord(t.Context(), c, func(r *Record) { r.Encrypting, r.Settings.Generation = false, 2 })
	const want = `{"join":{"later":2},"later":1,"settings":{"generation":2,"later":3}}`
	if got := server.Get(recordPath).Get("data", "record.json"); err != nil || got != want {
		t.Errorf("got %s (%v)", got, err)
	}
}

const (
	recordPath = "/api/v1/namespaces/kube-system/configmaps/kairos-kubeadm"
	rbac       = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system"
)

func newAPIServer() (*fakeapi.Server, *kube.Client) {
	server := new(fakeapi.Server)
	return server, kube.Over(server, "https://api.invalid", "")
}
