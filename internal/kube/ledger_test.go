package kube

import "testing"

func TestLedgerKeepsWhatALaterReleaseHasAdded(t *testing.T) {
	type value struct {
		Count int `json:"count"`
	}
	const path = configMaps + "/work"
	server, c := newAPIServer()
	server.put(t, path, `{"metadata":{"name":"work"},"data":{"other":"kept","record.json":"{\"later\":1,\"count\":1}"}}`)
	ledger, err := OpenLedger[value](t.Context(), c, "work")
	if err != nil {
		t.Fatal(err)
	}
	if err := ledger.Save(t.Context()); err != nil || server.writes != 1 {
		t.Errorf("with no change there were %d writes (%v)", server.writes-1, err)
	}
	ledger.Value.Count++
	for range 2 {
		if err := ledger.Save(t.Context()); err != nil || server.writes != 2 {
			t.Errorf("with one change there were %d writes (%v)", server.writes-1, err)
		}
	}
	if server.get(path, "data", recordKey) != `{"count":2,"later":1}` || server.get(path, "data", "other") != "kept" {
		t.Errorf("got %v", server.get(path, "data"))
	}
}
