package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/base/lossless"
)

// ledgerKey is the ConfigMap's key for the record.
const ledgerKey = "record.json"

// Cluster is where the control planes keep what they share: the ConfigMaps of kube-system.
type Cluster interface {
	// ConfigMap returns one with only its name if there is none.
	ConfigMap(ctx context.Context, name string) (corev1.ConfigMap, error)
	// PutConfigMap creates one that was not there, and fails if another node wrote in between.
	PutConfigMap(ctx context.Context, configMap corev1.ConfigMap) (corev1.ConfigMap, error)
}

// Ledger names a record that the control planes share.
type Ledger[T any] struct {
	Name string
	// Mending tells an operator what to do if it is damaged.
	Mending string
}

// Page is a ledger as it was read.
type Page[T any] struct {
	lossless.Record[T]
	// Annotations are stored beside Value, where kubectl can change them.
	Annotations map[string]string

	cluster Cluster
	stored  corev1.ConfigMap
	// saved is what is stored, in our own encoding, since another release may order the fields otherwise.
	saved []byte
}

// Open reads the ledger. One that does not exist yet has the zero Value.
func (l Ledger[T]) Open(ctx context.Context, cluster Cluster) (*Page[T], error) {
	stored, err := cluster.ConfigMap(ctx, l.Name)
	page := &Page[T]{cluster: cluster, stored: stored, Annotations: map[string]string{}}
	if maps.Copy(page.Annotations, stored.Annotations); err != nil {
		return page, err
	}
	if page.Exists() {
		if err := page.Decode([]byte(stored.Data[ledgerKey])); err != nil {
			return page, fmt.Errorf("ConfigMap kube-system/%s is damaged; %s: %w", l.Name, cmp.Or(l.Mending, "delete it and it is made again"), err)
		}
	}
	page.saved, err = page.Encode()
	return page, err
}

// Exists reports whether the ledger has ever been saved.
func (p *Page[T]) Exists() bool { return p.stored.ResourceVersion != "" }

// Save stores what has changed. It fails if another node wrote in between.
func (p *Page[T]) Save(ctx context.Context) error {
	encoded, err := p.Encode()
	if err != nil || bytes.Equal(encoded, p.saved) && maps.Equal(p.Annotations, p.stored.Annotations) {
		return err
	}
	next := p.stored
	next.Annotations, next.Data = maps.Clone(p.Annotations), map[string]string{}
	maps.Copy(next.Data, p.stored.Data)
	next.Data[ledgerKey] = string(encoded)
	if next, err = p.cluster.PutConfigMap(ctx, next); err == nil {
		p.stored, p.saved = next, encoded
	}
	return err
}
