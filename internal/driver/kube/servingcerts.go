package kube

import (
	"context"
	"net/http"
	"net/url"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
)

const signingRequests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

// PendingServingRequests are the kubelets' requests for serving certificates that nobody has decided on.
func (c *Client) PendingServingRequests(ctx context.Context) (pending []certificatesv1.CertificateSigningRequest, err error) {
	query := url.Values{"fieldSelector": {"spec.signerName=" + certificatesv1.KubeletServingSignerName}}
	list, err := Get[certificatesv1.CertificateSigningRequestList](ctx, c, signingRequests+"?"+query.Encode())
	for _, request := range list.Items {
		if len(request.Status.Conditions) == 0 && request.Spec.SignerName == certificatesv1.KubeletServingSignerName {
			pending = append(pending, request)
		}
	}
	return pending, ignore(err, http.StatusNotFound)
}

// Approve has no effect on a request that another has decided on, or replaced, since it was read.
func (c *Client) Approve(ctx context.Context, request certificatesv1.CertificateSigningRequest, why string) error {
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
		{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "KairosKubeadm", Message: why},
	}
	_, err := write(ctx, c, http.MethodPut, signingRequests+"/"+url.PathEscape(request.Name)+"/approval", request)
	return ignore(err, http.StatusNotFound, http.StatusConflict)
}
