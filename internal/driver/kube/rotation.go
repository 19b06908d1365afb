package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// What a cluster holds that has been made with keys which are being replaced.

func ofType(kind corev1.SecretType) string {
	return "?fieldSelector=" + url.QueryEscape("type="+string(kind))
}

// RevokeTokensBut deletes every bootstrap token but the one with this ID.
func (c *Client) RevokeTokensBut(ctx context.Context, id string) error {
	list, err := Get[corev1.SecretList](ctx, c, secrets+ofType(corev1.SecretTypeBootstrapToken))
	for _, token := range list.Items {
		if token.Type == corev1.SecretTypeBootstrapToken && string(token.Data["token-id"]) != id {
			err = errors.Join(err, c.delete(ctx, secrets+"/"+token.Name))
		}
	}
	return err
}

// RenewStoredTokens has the controller manager fill in anew each Secret with a service account's token that another key has signed.
func (c *Client) RenewStoredTokens(ctx context.Context, keyID string) error {
	list, err := Get[corev1.SecretList](ctx, c, "/api/v1/secrets"+ofType(corev1.SecretTypeServiceAccountToken))
	for _, secret := range list.Items {
		if token := secret.Data[corev1.ServiceAccountTokenKey]; secret.Type == corev1.SecretTypeServiceAccountToken && len(token) > 0 && signerOf(token) != keyID {
			emptied := c.patch(ctx, "/api/v1/namespaces/"+secret.Namespace+"/secrets/"+secret.Name, map[string]any{"data": map[string]any{corev1.ServiceAccountTokenKey: nil}})
			err = errors.Join(err, ignore(emptied, http.StatusNotFound))
		}
	}
	return err
}

// signerOf is the key ID in a token's header, or "".
func signerOf(token []byte) string {
	encoded, _, _ := strings.Cut(string(token), ".")
	decoded, _ := base64.RawURLEncoding.DecodeString(encoded)
	var header struct{ Kid string }
	_ = json.Unmarshal(decoded, &header)
	return header.Kid
}

// SigningKeyIDs name the keys whose service-account tokens an API server takes. It is empty if that does not say.
func (c *Client) SigningKeyIDs(ctx context.Context) (ids []string, err error) {
	set, err := Get[struct{ Keys []struct{ Kid string } }](ctx, c, "/openid/v1/jwks")
	for _, key := range set.Keys {
		ids = append(ids, key.Kid)
	}
	return ids, ignore(err, http.StatusNotFound)
}

// UnshareEncryptionKey has control planes that join wait for one.
func (c *Client) UnshareEncryptionKey(ctx context.Context) error {
	return c.delete(ctx, secrets+"/"+encryptionSecret)
}

// ReplaceEncryptionKey shares key in the place of any other.
func (c *Client) ReplaceEncryptionKey(ctx context.Context, key []byte) error {
	shared, err := c.EncryptionKey(ctx)
	if err != nil || string(shared) == string(key) {
		return err
	}
	// It is immutable.
	if err := c.UnshareEncryptionKey(ctx); err != nil {
		return err
	}
	_, err = c.ShareEncryptionKey(ctx, key)
	return err
}

// ForgetClientCAs has the API servers publish anew which CAs aggregated APIs are to trust. By themselves they only ever add to those.
func (c *Client) ForgetClientCAs(ctx context.Context) error {
	return c.delete(ctx, configMaps+"/extension-apiserver-authentication")
}
