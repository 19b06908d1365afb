package kube

import (
	"context"
	"net/url"

	corev1 "k8s.io/api/core/v1"
)

// rebootAnnotation names the boot that a control plane is about to end, so that it lapses by itself with the next.
const rebootAnnotation = "kairos-kubeadm.io/rebooting"

// Mark sets labels and annotations of a Node in one write. A nil value removes one.
func (c *Client) Mark(ctx context.Context, name string, labels, annotations map[string]any) error {
	return c.PatchNode(ctx, name, map[string]any{"metadata": map[string]any{"labels": orNone(labels), "annotations": orNone(annotations)}})
}

// orNone keeps a null out of a patch, where it would remove them all.
func orNone(values map[string]any) map[string]any {
	if values == nil {
		return map[string]any{}
	}
	return values
}

// NodesWith lists the Nodes that have a label.
func (c *Client) NodesWith(ctx context.Context, label string) ([]corev1.Node, error) {
	list, err := Get[corev1.NodeList](ctx, c, nodes+"?labelSelector="+url.QueryEscape(label))
	return list.Items, err
}

// CachedNodesWith is NodesWith from the API server's memory. It may lag, and costs etcd nothing however many Nodes there are.
func (c *Client) CachedNodesWith(ctx context.Context, label string) ([]corev1.Node, error) {
	list, err := Get[corev1.NodeList](ctx, c, nodes+"?resourceVersion=0&labelSelector="+url.QueryEscape(label))
	return list.Items, err
}

func rebootMark(node corev1.Node) string { return "from the boot " + node.Status.NodeInfo.BootID }

// AnnounceReboot has a control plane listed as Rebooting, until its kubelet reports another boot or EndReboot.
func (c *Client) AnnounceReboot(ctx context.Context, name string) error {
	node, err := c.Node(ctx, name)
	if err != nil {
		return err
	}
	return c.Mark(ctx, name, nil, map[string]any{rebootAnnotation: rebootMark(node)})
}

// EndReboot undoes AnnounceReboot.
func (c *Client) EndReboot(ctx context.Context, name string) error {
	return c.Mark(ctx, name, nil, map[string]any{rebootAnnotation: nil})
}
