package marks

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/lossless"
	"kairos-kubeadm/internal/driver/kube"
)

// followKey is the annotation that has a Node's course, and the label with which a worker has the control planes look at that.
const followKey = api.AnnotationPrefix + "taints"

// course lets taints follow changes of the file, and leave alone what an administrator has changed on the Node.
type course struct {
	// Wanted are those of the file, and Followed those of the file that was last carried out.
	Wanted   []domain.Taint `json:"wanted,omitempty"`
	Followed []domain.Taint `json:"followed,omitempty"`
}

func courseOf(node corev1.Node) (stored lossless.Record[course], found bool) {
	err := stored.Decode([]byte(node.Annotations[followKey]))
	return stored, err == nil
}

// taintsIn are all that a Node would have if it joined with this config.
func taintsIn(config domain.ClusterContext) (taints []domain.Taint) {
	given := config.NodeDocument().Get("nodeRegistration", "taints")
	if given == nil && config.Role.IsControlPlane() {
		// kubeadm's, which an empty list leaves out.
		taints = []domain.Taint{{Key: kube.ControlPlaneLabel, Effect: string(corev1.TaintEffectNoSchedule)}}
	} else if encoded, err := json.Marshal(given); err == nil {
		_ = json.Unmarshal(encoded, &taints) // The config has been checked.
	}
	// Of two for one key and effect, a Node can have only one.
	taints = slices.DeleteFunc(taints, func(t domain.Taint) bool { return clashes(config.Node.Taints, t) })
	return append(taints, config.Node.Taints...)
}

func clashes(taints []domain.Taint, t domain.Taint) bool {
	return slices.ContainsFunc(taints, func(other domain.Taint) bool { return other.Key == t.Key && other.Effect == t.Effect })
}

func without(taints, others []domain.Taint) []domain.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t domain.Taint) bool { return slices.Contains(others, t) })
}

func taintsOn(node corev1.Node) (taints []domain.Taint) {
	for _, t := range node.Spec.Taints {
		taints = append(taints, taintOf(t))
	}
	return taints
}

// retainted is a Node's list after a change. One that is added takes the place of another value.
func retainted(node corev1.Node, add, remove []domain.Taint) []corev1.Taint {
	kept := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(own corev1.Taint) bool {
		return clashes(add, taintOf(own)) || slices.Contains(remove, taintOf(own))
	})
	for _, t := range add {
		kept = append(kept, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	return kept
}
