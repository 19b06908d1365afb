package kube

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ControllerAccounts are the ServiceAccounts that kubeadm's controller manager makes for itself in every supported release.
var ControllerAccounts = []string{
	"attachdetach-controller", "bootstrap-signer", "certificate-controller", "clusterrole-aggregation-controller",
	"cronjob-controller", "daemon-set-controller", "deployment-controller", "disruption-controller",
	"endpoint-controller", "endpointslice-controller", "endpointslicemirroring-controller", "ephemeral-volume-controller",
	"expand-controller", "generic-garbage-collector", "horizontal-pod-autoscaler", "job-controller",
	"namespace-controller", "node-controller", "persistent-volume-binder", "pod-garbage-collector",
	"pv-protection-controller", "pvc-protection-controller", "replicaset-controller", "replication-controller",
	"resourcequota-controller", "root-ca-cert-publisher", "service-account-controller", "statefulset-controller",
	"token-cleaner", "ttl-after-finished-controller", "ttl-controller",
}

// MakeControllerAccounts speeds up a new cluster. No controller runs until the controller manager
// has all their accounts, and its rate limit lets it make only seven a second.
func (c *Client) MakeControllerAccounts(ctx context.Context) error {
	for _, name := range ControllerAccounts {
		_, err := write(ctx, c, http.MethodPost, "/api/v1/namespaces/kube-system/serviceaccounts", corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if err := ignore(err, http.StatusConflict); err != nil {
			return err
		}
	}
	return nil
}
