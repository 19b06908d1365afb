package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const encryptionSecret = ourName + "-encryption"

// EncryptionKey is the key that all API servers share, or nil if none is stored. Only an administrator can read it.
func (c *Client) EncryptionKey(ctx context.Context) ([]byte, error) {
	stored, err := Get[corev1.Secret](ctx, c, secrets+"/"+encryptionSecret)
	return stored.Data["key"], ignore(err, http.StatusNotFound)
}

// ShareEncryptionKey stores key unless there is one already, and returns the one that is stored.
func (c *Client) ShareEncryptionKey(ctx context.Context, key []byte) ([]byte, error) {
	_, err := write(ctx, c, http.MethodPost, secrets, corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: encryptionSecret}, Immutable: new(true), Data: map[string][]byte{"key": key},
	})
	if err := ignore(err, http.StatusConflict); err != nil {
		return nil, err
	}
	return c.EncryptionKey(ctx)
}

// RewriteSecrets stores every Secret again as it is, which has the API server encrypt it.
// One that is refused does not stop the others.
func (c *Client) RewriteSecrets(ctx context.Context) (refused error) {
	err := each(ctx, c, "/api/v1/secrets", 100, func(item json.RawMessage) error {
		var secret metav1.PartialObjectMetadata
		if err := json.Unmarshal(item, &secret); err != nil {
			return err
		}
		// One that has changed or gone meanwhile needs nothing more.
		_, err := c.send(ctx, http.MethodPut, "/api/v1/namespaces/"+secret.Namespace+"/secrets/"+secret.Name, item)
		if err := ignore(err, http.StatusConflict, http.StatusNotFound); err != nil && refused == nil {
			refused = fmt.Errorf("rewrite the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		return nil
	})
	return cmp.Or(err, refused)
}
