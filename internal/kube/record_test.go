package kube

import (
	"errors"
	"net/http"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/plan"
)

func TestRecordUpdatesAddUpAndNodesMayReadThem(t *testing.T) {
	server, c := newAPIServer()
	version := domain.Version{Major: 1, Minor: 34}
	err := errors.Join(
		c.UpdateRecord(t.Context(), func(r *plan.Record) { r.OldestAPIServer = version }),
		c.UpdateRecord(t.Context(), func(r *plan.Record) { r.Settings.Generation++ }),
	)
	if got, _ := c.Record(t.Context()); err != nil || got.OldestAPIServer != version || got.Settings.Generation != 1 {
		t.Errorf("got %+v (%v)", got, err)
	}
	if server.get(rbac+"/roles/"+ourName, "rules") == nil || server.get(rbac+"/rolebindings/"+ourName, "subjects") == nil {
		t.Error("nodes were given no right to the record")
	}
}

func TestOnlyARecordThatWasNeverPublishedIsEmpty(t *testing.T) {
	server, c := newAPIServer()
	for code, empty := range map[int]bool{http.StatusNotFound: true, http.StatusForbidden: true, http.StatusUnauthorized: false, http.StatusInternalServerError: false} {
		server.setIntercept(refuseAll(code))
		if _, err := c.Record(t.Context()); (err == nil) != empty {
			t.Errorf("status %d: got %v", code, err)
		}
	}
}

func TestRecordKeepsTheFieldsOfALaterRelease(t *testing.T) {
	server, c := newAPIServer()
	server.put(t, configMaps+"/"+ourName, `{"metadata":{"name":"kairos-kubeadm"},"data":{"record.json":
		"{\"later\":1,\"encrypting\":true,\"join\":{\"later\":2},\"settings\":{\"generation\":1,\"later\":3}}"}}`)
	err := c.UpdateRecord(t.Context(), func(r *plan.Record) { r.Encrypting, r.Settings.Generation = false, 2 })
	const want = `{"join":{"later":2},"later":1,"settings":{"generation":2,"later":3}}`
	if got := server.get(configMaps+"/"+ourName, "data", recordKey); err != nil || got != want {
		t.Errorf("got %s (%v)", got, err)
	}
}
