package marks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/kubetest"
)

// taints reads "key key=value", each with the effect NoSchedule.
func taints(text string) (list []domain.Taint) {
	for item := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(item, "=")
		list = append(list, domain.Taint{Key: key, Value: value, Effect: "NoSchedule"})
	}
	return list
}

func TestTaintsFollowChangesOfTheFile(t *testing.T) {
	const path, day, seat = "/api/v1/nodes/one", 24 * time.Hour, kube.ControlPlaneLabel
	// A step is the file's taints or, after a "!", all that an administrator leaves on the Node.
	for _, tt := range []struct {
		name         string
		controlPlane bool
		age          time.Duration
		has, former  string
		steps        []string
		want         string
	}{
		{"added, changed and removed", false, day, "theirs", "", []string{"a b=1", "b=2"}, "theirs b=2"},
		{"one that it has joined with is its own", false, time.Minute, "a", "a", []string{"a", ""}, ""},
		{"but not on a Node that is no longer new", false, day, "a", "a", []string{"a", ""}, "a"},
		{"a new Node is believed only once", false, time.Minute, "", "", []string{"", "!theirs", "theirs", ""}, "theirs"},
		{"a Node that has registered anew catches up", false, time.Minute, "", "a", []string{"a"}, "a"},
		{"an administrator's value stays", false, day, "", "", []string{"a=1", "!a=2", "a=3", ""}, "a=2"},
		{"what an administrator has removed stays away", false, day, "", "a", []string{"a", "a b"}, "b"},
		{"a worker gets none of Kubernetes's", false, day, "", "", []string{seat + " node.kubernetes.io/out-of-service b@d a"}, "a"},
		{"a control plane that was made schedulable by hand", true, day, "", seat, []string{seat}, ""},
		{"one that was tainted by hand", true, day, seat, "", []string{""}, seat},
		{"one whose file becomes schedulable", true, day, seat + " theirs", seat, []string{""}, "theirs"},
		{"and back", true, day, seat, seat, []string{"", seat}, seat},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server, now := &fakeapi.Server{}, time.Now()
			client := kubetest.Client(t, server)
			read := func() corev1.Node { return fakeapi.Read[corev1.Node](server, path) }
			edit := func(node corev1.Node, text string) {
				node.Spec.Taints = retainted(corev1.Node{}, taints(text), nil)
				fakeapi.Put(server, path, node)
			}
			edit(corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one", CreationTimestamp: metav1.NewTime(now.Add(-tt.age))}}, tt.has)
			for _, step := range tt.steps {
				if left, byHand := strings.CutPrefix(step, "!"); byHand {
					edit(read(), left)
					continue
				}
				wanted := file{all: taints(step), former: taints(tt.former), now: now}
				for round := 0; compare(read(), wanted).pending(tt.controlPlane); round++ {
					err := compare(read(), wanted).write(t.Context(), client, tt.controlPlane)
					if err == nil && hasKey(read().Labels, followKey) {
						err = answer(t.Context(), client, read(), now)
					}
					if err != nil || round > 2 {
						t.Fatalf("%q does not settle: %v", step, err)
					}
				}
			}
			if got := taintsOn(read()); fmt.Sprint(got) != fmt.Sprint(taints(tt.want)) {
				t.Errorf("the Node has %v, want %s", got, tt.want)
			}
		})
	}
}
