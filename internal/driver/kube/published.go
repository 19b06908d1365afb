package kube

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
)

// The kubeconfigs that kubeadm keeps in a cluster.

const clusterInfo = "/api/v1/namespaces/kube-public/configmaps/cluster-info"

func (c *Client) editKubeconfig(ctx context.Context, path, key string, change func(*Entry)) error {
	stored, err := Get[corev1.ConfigMap](ctx, c, path)
	if err != nil || stored.Data[key] == "" {
		return ignore(err, http.StatusNotFound)
	}
	edited, err := Edited([]byte(stored.Data[key]), func(entry *Entry) error { change(entry); return nil })
	if edited != nil {
		stored.Data[key] = string(edited)
		_, err = Update(ctx, c, path, stored)
	}
	return err
}

// EditClusterInfo changes what a joining machine is told. The controller manager signs it anew.
func (c *Client) EditClusterInfo(ctx context.Context, change func(*Entry)) error {
	return c.editKubeconfig(ctx, clusterInfo, "kubeconfig", change)
}

// PublishedCA is the one that a joining machine is told. Anyone may read it.
func (c *Client) PublishedCA(ctx context.Context) (ca []byte, err error) {
	stored, err := Get[corev1.ConfigMap](ctx, c, clusterInfo)
	if file, _ := decodeKubeconfig([]byte(stored.Data["kubeconfig"])); file != nil {
		for _, cluster := range file.Clusters {
			ca = cluster.CertificateAuthorityData
		}
	}
	return ca, ignore(err, http.StatusNotFound)
}

// PodsCA is the one that the controller manager gives the pods of kube-system.
func (c *Client) PodsCA(ctx context.Context) ([]byte, error) {
	stored, err := c.configMap(ctx, "kube-root-ca.crt")
	return []byte(stored.Data["ca.crt"]), err
}

// KubeProxyPods selects them, in kube-system.
const KubeProxyPods = "k8s-app=kube-proxy"

// EditKubeProxyAccess changes kube-proxy's kubeconfig, which its pods read as they start.
func (c *Client) EditKubeProxyAccess(ctx context.Context, change func(*Entry)) error {
	return c.editKubeconfig(ctx, configMaps+"/kube-proxy", "kubeconfig.conf", change)
}

// ReplaceSystemPods deletes those of kube-system that have a label, all at once: a rollout would stall at a node that is off.
func (c *Client) ReplaceSystemPods(ctx context.Context, label string) error {
	return c.DeleteLabelled(ctx, systemPods, label)
}
