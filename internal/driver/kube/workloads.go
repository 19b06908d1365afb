package kube

import (
	"context"
	"net/url"
)

// workload has what Deployments, StatefulSets and DaemonSets say of their pods.
type workload struct {
	Metadata struct{ Namespace, Name string }
	Spec     struct{ Replicas int32 }
	Status   struct{ AvailableReplicas, DesiredNumberScheduled, NumberAvailable int32 }
}

// Workloads says of each Deployment, StatefulSet and DaemonSet whether all its pods are available. The keys are like shop/deployment/till.
func (c *Client) Workloads(ctx context.Context) (map[string]bool, error) {
	available := map[string]bool{}
	for _, kind := range []string{"deployment", "statefulset", "daemonset"} {
		for next := ""; ; {
			page, err := Get[struct {
				Metadata struct{ Continue string }
				Items    []workload
			}](ctx, c, "/apis/apps/v1/"+kind+"s?limit=100&continue="+url.QueryEscape(next))
			if err != nil {
				return nil, err
			}
			for _, w := range page.Items {
				available[w.Metadata.Namespace+"/"+kind+"/"+w.Metadata.Name] = w.Status.AvailableReplicas >= w.Spec.Replicas && w.Status.NumberAvailable >= w.Status.DesiredNumberScheduled
			}
			if next = page.Metadata.Continue; next == "" {
				break
			}
		}
	}
	return available, nil
}
