package gitops

import (
	"encoding/json"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/kubetest"
)

func TestNewRunKeepsTheFieldsOfALaterReleaseButNotThoseOfTheLastRun(t *testing.T) {
	const record = "/api/v1/namespaces/kube-system/configmaps/" + ourName
	server := &fakeapi.Server{}
	fakeapi.Put(server, record, `{"metadata":{"name":"`+ourName+`"},"data":{"record.json":"{\"later\":1,\"run\":{\"later\":2}}"}}`)
	if err := (Node{Settings: &domain.GitOps{}}).Start(t.Context(), kubetest.Client(t, server), Site{}); err != nil {
		t.Fatal(err)
	}
	var got domain.Document
	if err := json.Unmarshal([]byte(server.Get(record).Text("data", "record.json")), &got); err != nil ||
		got.Text("run", "job") == "" || got.Get("later") == nil || got.Get("run", "later") != nil {
		t.Errorf("the record is %v (%v)", got, err)
	}
}
