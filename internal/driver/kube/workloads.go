package kube

import "context"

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
		if err := each(ctx, c, "/apis/apps/v1/"+kind+"s", 100, func(w workload) error {
			available[w.Metadata.Namespace+"/"+kind+"/"+w.Metadata.Name] = w.Status.AvailableReplicas >= w.Spec.Replicas && w.Status.NumberAvailable >= w.Status.DesiredNumberScheduled
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return available, nil
}
