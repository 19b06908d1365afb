package kube

import (
	"context"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	secrets       = "/api/v1/namespaces/kube-system/secrets"
	uploadedCerts = secrets + "/kubeadm-certs"
	joinGroup     = "system:bootstrappers:kubeadm:default-node-token"
)

// HasLastingToken reports whether the cluster accepts a bootstrap token, with no expiry.
func (c *Client) HasLastingToken(ctx context.Context, token string) (bool, error) {
	id, secret, _ := strings.Cut(token, ".")
	stored, err := Get[corev1.Secret](ctx, c, secrets+"/bootstrap-token-"+id)
	lasting := string(stored.Data["token-secret"]) == secret && len(stored.Data["expiration"]) == 0
	return lasting, ignore(err, http.StatusNotFound)
}

// PutLastingToken stores a bootstrap token as `kubeadm token create --ttl 0` would,
// without the token appearing in a command line.
func (c *Client) PutLastingToken(ctx context.Context, token string) error {
	id, secret, _ := strings.Cut(token, ".")
	object := corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + id},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": id, "token-secret": secret, "auth-extra-groups": joinGroup,
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
		},
	}
	_, err := write(ctx, c, http.MethodPost, secrets, object)
	if Is(err, http.StatusConflict) {
		_, err = write(ctx, c, http.MethodPut, secrets+"/"+object.Name, object)
	}
	return err
}

// UploadedCertificates are the encrypted files that a control plane joins with, by kubeadm's names.
type UploadedCertificates struct {
	// Files is nil if there are none.
	Files map[string][]byte
	// Lasting says that they do not vanish with kubeadm's two-hour token.
	Lasting bool
}

// UploadedCertificates reads them.
func (c *Client) UploadedCertificates(ctx context.Context) (UploadedCertificates, error) {
	stored, err := Get[corev1.Secret](ctx, c, uploadedCerts)
	if err != nil {
		return UploadedCertificates{}, ignore(err, http.StatusNotFound)
	}
	return UploadedCertificates{Files: stored.Data, Lasting: len(stored.OwnerReferences) == 0}, nil
}

// KeepUploadedCertificates frees them from the token that would take them along when it expires.
func (c *Client) KeepUploadedCertificates(ctx context.Context) error {
	return c.patch(ctx, uploadedCerts, map[string]any{"metadata": map[string]any{"ownerReferences": nil}})
}

// DeleteToken revokes the bootstrap token with this ID.
func (c *Client) DeleteToken(ctx context.Context, id string) error {
	return c.delete(ctx, secrets+"/bootstrap-token-"+id)
}

// UnnamedTokens lists the IDs of the bootstrap tokens that look like ours: with no expiry and no description.
func (c *Client) UnnamedTokens(ctx context.Context) (ids []string, err error) {
	list, err := Get[corev1.SecretList](ctx, c, secrets+ofType(corev1.SecretTypeBootstrapToken))
	for _, token := range list.Items {
		if len(token.Data["expiration"]) == 0 && len(token.Data["description"]) == 0 {
			ids = append(ids, string(token.Data["token-id"]))
		}
	}
	return ids, err
}

// DeleteUploadedCertificates removes them, if there are any.
func (c *Client) DeleteUploadedCertificates(ctx context.Context) error {
	return c.delete(ctx, uploadedCerts)
}
