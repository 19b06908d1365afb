package kube

import (
	"context"
	"fmt"
	"maps"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/lossless"
)

// Ledger is a value that the control planes share in a ConfigMap of kube-system. What a later release has added to it stays.
type Ledger[T any] struct {
	lossless.Record[T]
	api    *Client
	stored corev1.ConfigMap
	// saved is what is stored, in our own encoding, since another release may order the fields otherwise.
	saved string
}

// OpenLedger reads the ledger of this name. One that does not exist yet has the zero Value.
func OpenLedger[T any](ctx context.Context, c *Client, name string) (*Ledger[T], error) {
	stored, err := c.configMap(ctx, name)
	ledger := &Ledger[T]{api: c, stored: stored}
	if err != nil {
		ledger.stored.Name = name
		return ledger, ignore(err, http.StatusNotFound)
	}
	if err := ledger.Decode([]byte(stored.Data[recordKey])); err != nil {
		return ledger, fmt.Errorf("ConfigMap kube-system/%s is damaged; give all control planes the same settings, then delete it, and its work is done again: %w", name, err)
	}
	encoded, err := ledger.Encode()
	ledger.saved = string(encoded)
	return ledger, err
}

// Save stores Value if it has changed. It fails if another node wrote in between.
func (l *Ledger[T]) Save(ctx context.Context) error {
	encoded, err := l.Encode()
	if err != nil || string(encoded) == l.saved {
		return err
	}
	next, method, path := l.stored, http.MethodPut, configMaps+"/"+l.stored.Name
	if next.ResourceVersion == "" {
		method, path = http.MethodPost, configMaps
	}
	next.Data = map[string]string{}
	maps.Copy(next.Data, l.stored.Data)
	next.Data[recordKey] = string(encoded)
	if next, err = write(ctx, l.api, method, path, next); err == nil {
		l.stored, l.saved = next, string(encoded)
	}
	return err
}
