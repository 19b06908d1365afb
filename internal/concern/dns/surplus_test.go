package dns

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/kubetest"
)

type cluster struct {
	pods  []corev1.Pod
	nodes []corev1.Node
}

const controlPlane = "node-role.kubernetes.io/control-plane"

// crowded is what kubeadm leaves once a second control plane has joined.
func crowded() (c cluster) {
	linux := map[string]string{"kubernetes.io/os": "linux"}
	for _, name := range []string{"b", "a"} {
		c.pods = append(c.pods, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}},
			Spec:       corev1.PodSpec{NodeName: "cp1", NodeSelector: linux, Tolerations: []corev1.Toleration{{Key: controlPlane, Effect: corev1.TaintEffectNoSchedule}}},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	for _, name := range []string{"cp1", "cp2"} {
		c.nodes = append(c.nodes, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: linux},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: controlPlane, Effect: corev1.TaintEffectNoSchedule}}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	return c
}

func (c cluster) serve(t *testing.T) *kube.Client {
	server := &fakeapi.Server{}
	for i, pod := range c.pods {
		pod.Labels = map[string]string{"k8s-app": "kube-dns"}
		// The server lists by path, and the cases choose the order.
		fakeapi.Put(server, fmt.Sprint("/api/v1/namespaces/kube-system/pods/", i), pod)
	}
	for _, node := range c.nodes {
		fakeapi.Put(server, "/api/v1/nodes/"+node.Name, node)
	}
	return kubetest.Client(t, server)
}

func TestSurplus(t *testing.T) {
	for _, tt := range []struct {
		name    string
		change  func(*cluster)
		want    string
		settled bool
	}{
		{"both on one of two nodes", func(*cluster) {}, "b", false},
		{"listed in another order", func(c *cluster) { c.pods[0], c.pods[1] = c.pods[1], c.pods[0] }, "b", false},
		{"spread", func(c *cluster) { c.pods[0].Spec.NodeName = "cp2" }, "", true},
		{"a single node", func(c *cluster) { c.nodes = c.nodes[:1] }, "", true},
		{"the other pod does not serve", func(c *cluster) { c.pods[1].Status.Conditions = nil }, "", false},
		{"one is on its way out", func(c *cluster) { c.pods[0].DeletionTimestamp = new(metav1.Now()) }, "", false},
		{"a shutdown has left a dead one", func(c *cluster) {
			c.pods = append(c.pods, corev1.Pod{ObjectMeta: c.pods[0].ObjectMeta, Status: corev1.PodStatus{Phase: corev1.PodSucceeded}})
		}, "b", false},
		{"the other node is not Ready", func(c *cluster) { c.nodes[1].Status.Conditions = nil }, "", true},
		{"is cordoned", func(c *cluster) { c.nodes[1].Spec.Unschedulable = true }, "", true},
		{"is reserved", func(c *cluster) { c.nodes[1].Spec.Taints[0].Key = "gpu" }, "", true},
		{"is not selected", func(c *cluster) { c.nodes[1].Labels = nil }, "", true},
		{"the operator has placed them", func(c *cluster) { c.pods[0].Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}} }, "", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := crowded()
			tt.change(&c)
			pod, settled, err := Surplus(t.Context(), c.serve(t))
			got := ""
			if pod != nil {
				got = pod.Name
			}
			if got != tt.want || settled != tt.settled || err != nil {
				t.Errorf("got %q, %t, %v; want %q, %t", got, settled, err, tt.want, tt.settled)
			}
		})
	}
}
