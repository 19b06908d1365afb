package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/utils/retry"
)

const (
	kubeProxySet = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
	// revisionAnnotation makes the DaemonSet replace its pods, which read their configuration only at start.
	revisionAnnotation = "kairos-kubeadm.io/configuration"
)

// SetKubeProxy stores kube-proxy's configuration and has its pods replaced. The
// one on node goes at once, since a node that is offline can stall the rollout.
func (c *Client) SetKubeProxy(ctx context.Context, configuration domain.Document, revision, node string) error {
	if err := c.StoreKubeProxyConfiguration(ctx, configuration); err != nil {
		return err
	}
	if err := c.patch(ctx, kubeProxySet, map[string]any{"spec": map[string]any{"template": annotations(revisionAnnotation, revision)}}); err != nil {
		return err
	}
	pods, err := c.kubeProxyPods(ctx, node)
	for _, pod := range pods {
		if pod.Annotations[revisionAnnotation] != revision {
			err = errors.Join(err, c.delete(ctx, systemPods+"/"+pod.Name))
		}
	}
	return err
}

// WaitForKubeProxy is nil once node's kube-proxy has run with revision for steady, without a crash.
func (c *Client) WaitForKubeProxy(ctx context.Context, revision, node string, steady, limit time.Duration) error {
	var since time.Time
	return retry.Until(ctx, limit, time.Second, func(ctx context.Context) error {
		pods, err := c.kubeProxyPods(ctx, node)
		if err != nil {
			return err
		}
		for _, pod := range pods {
			if pod.Annotations[revisionAnnotation] != revision || len(pod.Status.ContainerStatuses) == 0 {
				continue
			}
			container := pod.Status.ContainerStatuses[0]
			if container.RestartCount > 0 || container.State.Terminated != nil {
				return retry.Stop(fmt.Errorf("kube-proxy exits with the new settings (pod %s)", pod.Name))
			}
			if container.Ready && since.IsZero() {
				since = time.Now()
			}
			if container.Ready && time.Since(since) >= steady {
				return nil
			}
		}
		return errors.New("kube-proxy is not running with the new settings")
	})
}

func (c *Client) kubeProxyPods(ctx context.Context, node string) ([]corev1.Pod, error) {
	query := url.Values{"labelSelector": {KubeProxyPods}, "fieldSelector": {"spec.nodeName=" + node}}
	pods, err := Get[corev1.PodList](ctx, c, systemPods+"?"+query.Encode())
	return pods.Items, err
}

// KubeProxyBehind names the nodes whose kube-proxy has yet to be replaced after SetKubeProxy.
func (c *Client) KubeProxyBehind(ctx context.Context) (behind []string, err error) {
	set, err := Get[struct{ Spec corev1.PodTemplate }](ctx, c, kubeProxySet)
	wanted := set.Spec.Template.Annotations[revisionAnnotation]
	if wanted == "" {
		return nil, ignore(err, http.StatusNotFound)
	}
	pods, err := Get[corev1.PodList](ctx, c, systemPods+"?labelSelector=k8s-app%3Dkube-proxy")
	for _, pod := range pods.Items {
		if pod.Annotations[revisionAnnotation] != wanted || pod.Status.Phase == corev1.PodPending {
			behind = append(behind, pod.Spec.NodeName)
		}
	}
	return behind, err
}
