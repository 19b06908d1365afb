// Package render turns a ClusterContext into the documents that kubeadm reads.
// Each is the user's own sparse document plus what a node needs, so that kubeadm
// applies its own defaults. The same input always gives the same bytes, and the
// input is never changed.
package render

import (
	"bytes"
	"errors"
	"fmt"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
)

// The API versions of the documents.
const (
	V1Beta3             = "kubeadm.k8s.io/v1beta3"
	V1Beta4             = "kubeadm.k8s.io/v1beta4"
	KubeletAPIVersion   = "kubelet.config.k8s.io/v1beta1"
	KubeProxyAPIVersion = "kubeproxy.config.k8s.io/v1alpha1"
)

// FirstV1Beta4Minor is the first Kubernetes minor whose kubeadm reads v1beta4.
const FirstV1Beta4Minor = 31

// Documents are complete documents, with apiVersion and kind. An absent one is nil.
type Documents struct {
	Init, Join, Cluster, Kubelet, KubeProxy domain.Document
}

// APIVersion is the kubeadm API that documents for this version are written in.
func APIVersion(v domain.Version) string {
	if v.AtLeast(FirstV1Beta4Minor) {
		return V1Beta4
	}
	return V1Beta3
}

// Node returns what `kubeadm init` or `kubeadm join` reads on this node.
func Node(c domain.ClusterContext, v domain.Version) (Documents, error) {
	if c.Role == domain.RoleInit {
		return forVersion(foundingDocuments(c), v)
	}
	return forVersion(Documents{Join: joinDocument(c)}, v)
}

// Shared returns the cluster-wide documents as an init node with this config
// would have them, whatever the role.
func Shared(c domain.ClusterContext, v domain.Version) (Documents, error) {
	// Init goes along because v1beta3 keeps one of its timeouts in Cluster.
	documents, err := forVersion(foundingDocuments(c), v)
	documents.Init = nil
	return documents, err
}

// NodeKeys mean the same in an InitConfiguration and a JoinConfiguration.
var NodeKeys = []string{"nodeRegistration", "patches", "timeouts"}

// AsControlPlane turns an init node's context into that of a control plane that
// joins. What Init says about the node carries over, unless Join says it too.
func AsControlPlane(c domain.ClusterContext) domain.ClusterContext {
	if c.Role != domain.RoleInit {
		return c
	}
	init, join := c.Kubeadm.Init.Clone(), c.Kubeadm.Join.Clone()
	for _, key := range NodeKeys {
		fillIn(join, init.Get(key), key)
	}
	fillIn(join, init.Get("localAPIEndpoint"), "controlPlane", "localAPIEndpoint")
	c.Role, c.Kubeadm.Join = domain.RoleControlPlane, join
	return c
}

// fillIn sets whatever part of value the document lacks at path.
func fillIn(d domain.Document, value any, path ...string) {
	if fields, ok := value.(map[string]any); ok {
		for key, field := range fields {
			fillIn(d, field, append(path[:len(path):len(path)], key)...)
		}
	} else if existing := d.Get(path...); value != nil && (existing == nil || existing == "") {
		d.Set(value, path...)
	}
}

// forVersion finishes documents that have the shape of v1beta4.
func forVersion(d Documents, v domain.Version) (Documents, error) {
	if v.IsZero() {
		return Documents{}, errors.New("cannot write kubeadm's config without a Kubernetes version")
	}
	if d.Cluster != nil {
		d.Cluster["kubernetesVersion"] = v.String()
	}
	api := APIVersion(v)
	if api == V1Beta3 {
		if err := d.toV1Beta3(); err != nil {
			return Documents{}, fmt.Errorf("write config for kubeadm %s: %w", v, err)
		}
	}
	label := func(document domain.Document, apiVersion, kind string) {
		if document != nil {
			document["apiVersion"], document["kind"] = apiVersion, kind
		}
	}
	label(d.Init, api, "InitConfiguration")
	label(d.Join, api, "JoinConfiguration")
	label(d.Cluster, api, "ClusterConfiguration")
	label(d.Kubelet, KubeletAPIVersion, "KubeletConfiguration")
	label(d.KubeProxy, KubeProxyAPIVersion, "KubeProxyConfiguration")
	return d, nil
}

// YAML gives the documents as one kubeadm config file.
func (d Documents) YAML() ([]byte, error) {
	var parts [][]byte
	for _, document := range []domain.Document{d.Init, d.Join, d.Cluster, d.Kubelet, d.KubeProxy} {
		if document == nil {
			continue
		}
		// The type goes first, where a reader looks for it.
		body := document.Clone()
		body.Delete("apiVersion")
		body.Delete("kind")
		part := fmt.Appendf(nil, "apiVersion: %s\nkind: %s\n", document.Text("apiVersion"), document.Text("kind"))
		if len(body) > 0 {
			text, err := yaml.Marshal(body)
			if err != nil {
				return nil, fmt.Errorf("write %s: %w", document.Text("kind"), err)
			}
			part = append(part, text...)
		}
		parts = append(parts, part)
	}
	return bytes.Join(parts, []byte("---\n")), nil
}
