package kube

import (
	"context"
	"errors"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterID is the UID of the namespace kube-system, which a cluster keeps for life.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	namespace, err := Get[metav1.PartialObjectMetadata](ctx, c, "/api/v1/namespaces/kube-system")
	if err == nil && namespace.UID == "" {
		err = errors.New("the namespace kube-system has no UID")
	}
	return string(namespace.UID), err
}

// ForgetControlPlane deletes a Node and its mirror pods, from which kubeadm would take the address of a dead etcd member.
func (c *Client) ForgetControlPlane(ctx context.Context, name string) error {
	query := url.Values{"labelSelector": {"tier=control-plane"}, "fieldSelector": {"spec.nodeName=" + name}}
	pods, err := Get[metav1.PartialObjectMetadataList](ctx, c, systemPods+"?"+query.Encode())
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		// No kubelet is left to confirm that it has stopped.
		if err := c.delete(ctx, systemPods+"/"+pod.Name+"?gracePeriodSeconds=0"); err != nil {
			return err
		}
	}
	return c.DeleteNode(ctx, name)
}
