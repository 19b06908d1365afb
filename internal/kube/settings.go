package kube

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/settings"
)

const configMaps = "/api/v1/namespaces/kube-system/configmaps"

func (c *Client) configMap(ctx context.Context, name string) (corev1.ConfigMap, error) {
	return Get[corev1.ConfigMap](ctx, c, configMaps+"/"+name)
}

func (c *Client) document(ctx context.Context, name, key string) (domain.Document, error) {
	stored, err := c.configMap(ctx, name)
	if err != nil {
		return nil, err
	}
	encoded, err := yaml.YAMLToJSON([]byte(stored.Data[key]))
	var document domain.Document
	if err == nil {
		err = document.UnmarshalJSON(encoded)
	}
	if err != nil || document == nil {
		return nil, fmt.Errorf("ConfigMap kube-system/%s has no readable %s", name, key)
	}
	return document, nil
}

// ClusterConfiguration is the one that kubeadm has stored.
func (c *Client) ClusterConfiguration(ctx context.Context) (domain.Document, error) {
	return c.document(ctx, "kubeadm-config", "ClusterConfiguration")
}

// KubeletConfiguration is the one that kubeadm has stored.
func (c *Client) KubeletConfiguration(ctx context.Context) (domain.Document, error) {
	return c.document(ctx, "kubelet-config", "kubelet")
}

// KubeProxyConfiguration is nil in a cluster without kube-proxy.
func (c *Client) KubeProxyConfiguration(ctx context.Context) (domain.Document, error) {
	document, err := c.document(ctx, "kube-proxy", "config.conf")
	return document, ignore(err, http.StatusNotFound)
}

// StoreSettings writes those of the cluster's three documents in which changed differs from live. It restarts nothing.
func (c *Client) StoreSettings(ctx context.Context, live, changed settings.Shared) error {
	for _, place := range []struct {
		name, key string
		was, now  domain.Document
	}{
		{"kubeadm-config", "ClusterConfiguration", live.Cluster, changed.Cluster},
		{"kubelet-config", "kubelet", live.Kubelet, changed.Kubelet},
		{"kube-proxy", "config.conf", live.KubeProxy, changed.KubeProxy},
	} {
		if len(settings.Diff(place.was, place.now)) == 0 {
			continue
		}
		if err := c.storeDocument(ctx, place.name, place.key, place.now); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) storeDocument(ctx context.Context, name, key string, document domain.Document) error {
	text, err := yaml.Marshal(document)
	if err != nil {
		return err
	}
	return c.patch(ctx, configMaps+"/"+name, map[string]any{"data": map[string]any{key: string(text)}})
}

// VersionIn is the Kubernetes version that a ClusterConfiguration names, or zero.
func VersionIn(cluster domain.Document) domain.Version {
	named, _ := domain.ParseVersion(cluster.Text("kubernetesVersion"))
	return named
}
