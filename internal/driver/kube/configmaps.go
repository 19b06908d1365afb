package kube

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
)

const configMaps = "/api/v1/namespaces/kube-system/configmaps"

func (c *Client) configMap(ctx context.Context, name string) (corev1.ConfigMap, error) {
	return Get[corev1.ConfigMap](ctx, c, configMaps+"/"+name)
}

// ConfigMap reads one of kube-system. If there is none, it has only its name.
func (c *Client) ConfigMap(ctx context.Context, name string) (corev1.ConfigMap, error) {
	stored, err := c.configMap(ctx, name)
	stored.Name = name
	return stored, ignore(err, http.StatusNotFound)
}

// PutConfigMap stores what ConfigMap has returned. It fails with a conflict if another wrote in between.
func (c *Client) PutConfigMap(ctx context.Context, configMap corev1.ConfigMap) (corev1.ConfigMap, error) {
	if configMap.ResourceVersion == "" {
		return Create(ctx, c, configMaps, configMap)
	}
	return Update(ctx, c, configMaps+"/"+configMap.Name, configMap)
}
