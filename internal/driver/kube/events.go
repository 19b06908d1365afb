package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotate sets a Node's annotations, and removes those whose value is "".
func (c *Client) Annotate(ctx context.Context, name string, values map[string]string) error {
	fields := map[string]any{}
	for key, value := range values {
		if fields[key] = value; value == "" {
			fields[key] = nil
		}
	}
	return c.PatchNode(ctx, name, map[string]any{"metadata": map[string]any{"annotations": fields}})
}

// NodeEvent records an event about a Node, in the namespace where the kubelet's are.
func (c *Client) NodeEvent(ctx context.Context, node corev1.Node, kind, reason, message string) error {
	const component = "kairos-kubeadm"
	now := metav1.Now()
	_, err := Create(ctx, c, "/api/v1/namespaces/default/events", corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: component + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
		Source:         corev1.EventSource{Component: component, Host: node.Name},
		Type:           kind, Reason: reason, Message: message,
		Count: 1, FirstTimestamp: now, LastTimestamp: now,
	})
	return err
}
