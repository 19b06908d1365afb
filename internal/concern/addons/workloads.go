package addons

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// AddonNotReady is the reason of degraded add-ons.
const AddonNotReady api.Reason = "AddonNotReady"

// workloadPatience is for pods that crash while the node that they are on comes up.
const workloadPatience = 2 * time.Minute

// Workloads is how the Deployments, StatefulSets and DaemonSets of the cluster's add-ons fare.
type Workloads struct {
	// Unwell has those that lack pods, by the add-on's name.
	Unwell []Workload
	// Error is why one could not be read.
	Error string
}

// Workload is one that lacks pods.
type Workload struct {
	Addon string
	Ref   manifest.Ref
	// Problem goes on from its name.
	Problem string
	// Down says that none of its pods serves, and that they have been tried.
	Down bool
}

func (w Workload) String() string { return w.Ref.String() + " " + w.Problem }

// controller has what the three kinds say of their pods.
type controller struct {
	Spec struct {
		Replicas int
		Selector *metav1.LabelSelector
	}
	Status struct{ AvailableReplicas, UnavailableReplicas, DesiredNumberScheduled, NumberAvailable int }
}

func isWorkload(ref manifest.Ref) bool {
	return slices.Contains([]string{"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps"}, ref.GroupKind())
}

func observeWorkloads(ctx context.Context, client *kube.Client, cluster record) (found *Workloads) {
	for _, name := range slices.Sorted(maps.Keys(cluster)) {
		if cluster[name].Latest() == removed {
			continue
		}
		found = cmp.Or(found, &Workloads{})
		for _, ref := range cluster[name].Objects {
			// A chart has the objects of its last good revision.
			if !cluster[name].Done && cluster[name].Release == nil || !isWorkload(ref) {
				continue
			}
			workload := Workload{Addon: name, Ref: ref}
			if err := workload.observe(ctx, client); err != nil {
				return &Workloads{Error: err.Error()}
			} else if workload.Problem != "" {
				found.Unwell = append(found.Unwell, workload)
			}
		}
	}
	return found
}

func (w *Workload) observe(ctx context.Context, client *kube.Client) error {
	c, err := kube.Get[controller](ctx, client, pathOf(w.Ref, metav1.APIResource{Name: strings.ToLower(w.Ref.Kind) + "s", Namespaced: true}))
	if kube.Is(err, http.StatusNotFound) {
		w.Problem = "has been deleted"
		return nil
	}
	// Each kind has one of the two.
	wanted, available := c.Spec.Replicas+c.Status.DesiredNumberScheduled, c.Status.AvailableReplicas+c.Status.NumberAvailable
	if err != nil || available >= wanted && c.Status.UnavailableReplicas == 0 {
		return err
	}
	pods, err := client.Pods(ctx, namespaceOf(w.Ref), metav1.FormatLabelSelector(c.Spec.Selector))
	trouble, _ := kube.TroubleOf(pods)
	w.Problem = fmt.Sprintf("has %d of %d pods available", available, wanted)
	if w.Down = available == 0 && trouble.Broken; trouble.Text != "" {
		w.Problem += ": a pod " + api.Printable(trouble.Text)
	}
	return err
}

func (n facts) judge() []engine.Verdict {
	w := n.Workloads
	switch failed := n.Addons.Failed; {
	case !n.InService() || w == nil && len(failed) == 0:
		return nil
	case len(failed) > 0:
		return []engine.Verdict{engine.Found(api.Addons, api.Degraded, AddonFailed, "An add-on cannot be applied: %s.", failed[0]).Mend("Correct it, then run `kairos-kubeadm apply`.")}
	case w.Error != "":
		return []engine.Verdict{concern.Unreadable(api.Addons)}
	case len(w.Unwell) == 0:
		return []engine.Verdict{engine.Good(api.Addons, "Their workloads are available.")}
	}
	worst := w.Unwell[max(0, slices.IndexFunc(w.Unwell, func(w Workload) bool { return w.Down }))]
	cause := fmt.Sprintf("In the add-on %s, %s.", worst.Addon, worst)
	if len(w.Unwell) > 1 {
		cause += " `kairos-kubeadm addons list` shows more."
	}
	verdict := engine.Found(api.Addons, api.Degraded, AddonNotReady, "%s", cause)
	// A change that is about to be applied may be the cure.
	if worst.Down && len(n.Addons.Changed)+len(n.Addons.Helm) == 0 {
		verdict = engine.Found(api.Addons, api.Failing, AddonUnavailable, "%s", cause).Waiting(AddonPending, workloadPatience)
	}
	return []engine.Verdict{verdict.Mend("`kubectl -n %s describe pods` says more. If this lasts, correct the add-on and run `kairos-kubeadm apply`, or give the nodes what it lacks.", namespaceOf(worst.Ref))}
}
