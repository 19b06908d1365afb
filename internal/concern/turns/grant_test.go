package turns

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/kubetest"
)

func asker(name, id string, most int, changes ...func(*corev1.Node)) corev1.Node {
	node := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{key: "reboot"}, Annotations: map[string]string{key: fmt.Sprintf(`{"id":%q,"most":%d}`, id, most)},
		},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	for _, change := range changes {
		change(&node)
	}
	return node
}

func silent(node *corev1.Node) {
	node.Status.Conditions[0].Status, node.Status.Conditions[0].LastTransitionTime = corev1.ConditionUnknown, metav1.Now()
}

func wasReset(node *corev1.Node) { node.Annotations[api.ResetAnnotation] = api.ResetMark(*node) }

func TestWhoHoldsATurnNext(t *testing.T) {
	withA := map[string]string{"a": "5"}
	for _, tt := range []struct {
		name   string
		held   map[string]string
		asking []corev1.Node
		want   string
	}{
		{"the first to ask", nil, []corev1.Node{asker("a", "10", 1), asker("b", "9", 1)}, "b"},
		{"as many as are allowed", withA, []corev1.Node{asker("a", "5", 2), asker("b", "6", 2), asker("c", "7", 2)}, "a b"},
		{"a worker cannot raise a holder's limit", withA, []corev1.Node{asker("a", "5", 1), asker("b", "6", 9)}, "a"},
		{"nor does a holder raise a worker's", withA, []corev1.Node{asker("a", "5", 9), asker("b", "6", 1)}, "a"},
		{"a holder that is off keeps its turn", withA, []corev1.Node{asker("a", "5", 1, silent), asker("b", "6", 1)}, "a"},
		{"one that is gone does not", withA, []corev1.Node{asker("b", "6", 1)}, "b"},
		{"nor one that was reset", withA, []corev1.Node{asker("a", "5", 1, wasReset), asker("b", "6", 1)}, "b"},
		{"a worker that is off gets none", nil, []corev1.Node{asker("a", "5", 1, silent), asker("b", "6", 1)}, "b"},
		{"an earlier grant does not serve a new ticket", withA, []corev1.Node{asker("a", "7", 1), asker("b", "6", 1)}, "b"},
		{"a ticket that makes no sense holds nobody up", nil, []corev1.Node{asker("a", "5", 0), asker("b", "6", 1)}, "b"},
	} {
		if got := strings.Join(slices.Sorted(maps.Keys(share(tt.held, tt.asking))), " "); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestOfTwoControlPlanesOneGrants(t *testing.T) {
	server := &fakeapi.Server{}
	client := kubetest.Client(t, server)
	fakeapi.Put(server, "/api/v1/nodes/b", asker("b", "6", 1))
	// The other control plane grants between this one's reading of the ledger and of the Nodes, and a ticket that sorts first turns up.
	server.Intercept(func(r *http.Request) int {
		if r.URL.Path == "/api/v1/nodes" {
			server.Intercept(nil)
			if err := passOn(t.Context(), client); err != nil {
				t.Error(err)
			}
			fakeapi.Put(server, "/api/v1/nodes/a", asker("a", "5", 1))
		}
		return 0
	})
	if err := passOn(t.Context(), client); err != nil {
		t.Fatal(err)
	}
	for name, id := range map[string]string{"a": "5", "b": "6"} {
		if wait, err := await(t.Context(), client, name, ticket{id, 1}); err != nil || (wait == nil) != (name == "b") {
			t.Errorf("%s is told: %v, %v", name, wait, err)
		}
	}
}

func TestAWorkerIsToldThatNobodyGrants(t *testing.T) {
	server := &fakeapi.Server{}
	server.Intercept(fakeapi.RefuseAll(http.StatusForbidden))
	if wait, err := await(t.Context(), kubetest.Client(t, server), "a", ticket{"5", 1}); err != nil || wait == nil || !strings.Contains(wait.Message, "older release") {
		t.Errorf("it is told: %v, %v", wait, err)
	}
}

func TestOnlyATicketThatNobodyLooksAfterIsTakenAway(t *testing.T) {
	fellBack := func(node *corev1.Node) { node.Status.NodeInfo.BootID = "a boot without our service" }
	asking := []corev1.Node{asker("ours", "1", 1), asker("off", "2", 1, fellBack, silent), asker("fell-back", "3", 1, fellBack)}
	watched, now := map[string]time.Time{}, time.Now()
	if early, late := orphans(asking, watched, now), orphans(asking, watched, now.Add(orphanWatch+time.Second)); len(early) > 0 || !slices.Equal(late, []string{"fell-back"}) {
		t.Errorf("taken at once from %v, and later from %v", early, late)
	}
}
