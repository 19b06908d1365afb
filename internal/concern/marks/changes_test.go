package marks

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/kubetest"
)

func TestOnlyOurOwnMarksAreEverRemoved(t *testing.T) {
	const path = "/api/v1/nodes/one"
	server := &fakeapi.Server{}
	client := kubetest.Client(t, server)
	fakeapi.Put(server, path, `{"metadata": {"name": "one", "labels": {"theirs": "1"}}, "spec": {"taints": [{"key": "theirs", "effect": "NoSchedule"}]}}`)
	ours := marks{map[string]string{"ours": ""}, []domain.Taint{{Key: "ours", Effect: "NoSchedule"}}}
	for i, step := range []struct {
		wanted        marks
		administrator bool
		want          string
	}{
		{ours, false, "map[ours: theirs:1] theirs"},
		{ours, true, "map[ours: theirs:1] theirs ours"},
		{marks{}, false, "map[theirs:1] theirs ours"},
		{marks{}, true, "map[theirs:1] theirs"},
	} {
		wanted := file{marks: step.wanted, all: step.wanted.Taints}
		if err := compare(fakeapi.Read[corev1.Node](server, path), wanted).write(t.Context(), client, step.administrator); err != nil {
			t.Fatal(err)
		}
		node := fakeapi.Read[corev1.Node](server, path)
		delete(node.Labels, followKey)
		got := fmt.Sprint(node.Labels)
		for _, taint := range node.Spec.Taints {
			got += " " + taint.Key
		}
		if pending := compare(node, wanted).pending(step.administrator); got != step.want || pending {
			t.Errorf("step %d: the Node has %s, want %s; pending: %t", i, got, step.want, pending)
		}
	}
}
