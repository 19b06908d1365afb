package kube

import (
	"context"
	"fmt"
	"net/http"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/memo"
)

func (c *Client) document(ctx context.Context, name, key string) (domain.Document, error) {
	stored, err := c.configMap(ctx, name)
	if err != nil {
		return nil, err
	}
	document, err := decodeDocument([]byte(stored.Data[key]))
	if err != nil || document == nil {
		return nil, fmt.Errorf("ConfigMap kube-system/%s has no readable %s", name, key)
	}
	return document.Clone(), nil
}

var decodeDocument = memo.Of(func(text []byte) (document domain.Document, err error) {
	encoded, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = document.UnmarshalJSON(encoded)
	}
	return document, err
})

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

// StoreClusterConfiguration restarts nothing.
func (c *Client) StoreClusterConfiguration(ctx context.Context, document domain.Document) error {
	return c.storeDocument(ctx, "kubeadm-config", "ClusterConfiguration", document)
}

// StoreKubeletConfiguration restarts nothing.
func (c *Client) StoreKubeletConfiguration(ctx context.Context, document domain.Document) error {
	return c.storeDocument(ctx, "kubelet-config", "kubelet", document)
}

// StoreKubeProxyConfiguration restarts nothing.
func (c *Client) StoreKubeProxyConfiguration(ctx context.Context, document domain.Document) error {
	return c.storeDocument(ctx, "kube-proxy", "config.conf", document)
}
