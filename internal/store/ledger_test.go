package store

import (
	"testing"

	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/fakeapi"
)

func TestLedgerKeepsWhatALaterReleaseHasAdded(t *testing.T) {
	type value struct {
		Count int `json:"count"`
	}
	const path = "/api/v1/namespaces/kube-system/configmaps/work"
	server := new(fakeapi.Server)
	fakeapi.Put(server, path, `{"metadata":{"name":"work"},"data":{"other":"kept","record.json":"{\"later\":1,\"count\":1}"}}`)
	ledger, err := Ledger[value]{Name: "work"}.Open(t.Context(), kube.Over(server, "https://api.invalid", ""))
	if err != nil {
		t.Fatal(err)
	}
	if err := ledger.Save(t.Context()); err != nil || server.Writes() != 1 {
		t.Errorf("with no change there were %d writes (%v)", server.Writes()-1, err)
	}
	ledger.Value.Count++
	for range 2 {
		if err := ledger.Save(t.Context()); err != nil || server.Writes() != 2 {
			t.Errorf("with one change there were %d writes (%v)", server.Writes()-1, err)
		}
	}
	if server.Get(path).Get("data", ledgerKey) != `{"count":2,"later":1}` || server.Get(path).Get("data", "other") != "kept" {
		t.Errorf("got %v", server.Get(path).Get("data"))
	}
}
