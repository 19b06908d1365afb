package marks

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/lossless"
	"kairos-kubeadm/internal/driver/kube"
)

// recordAnnotation lists the labels and taints that came from the cloud-config, so that only those are ever removed.
const recordAnnotation = "kairos-kubeadm.io/marks"

// marks are a Node's labels and taints.
type marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []domain.Taint    `json:"taints,omitempty"`
}

func taintOf(t corev1.Taint) domain.Taint {
	return domain.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
}

// changes is the difference between a Node and the marks that it should have.
type changes struct {
	node   corev1.Node
	wanted marks
	// labels has nil for one to remove.
	labels map[string]any
	// add and remove are taints.
	add, remove []domain.Taint
	unrecorded  bool
}

// compare compares a Node with wanted.
func compare(node corev1.Node, wanted marks) changes {
	var before marks
	_ = json.Unmarshal([]byte(node.Annotations[recordAnnotation]), &before) // With none, nothing is ours.
	c := changes{node: node, wanted: wanted, labels: map[string]any{}}
	for key := range before.Labels {
		if _, present := node.Labels[key]; present {
			c.labels[key] = nil
		}
	}
	for key, value := range wanted.Labels {
		if c.labels[key] = value; node.Labels[key] == value && (value != "" || hasKey(node.Labels, key)) {
			delete(c.labels, key)
		}
	}
	has := func(t domain.Taint) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(own corev1.Taint) bool { return taintOf(own) == t })
	}
	c.add = slices.DeleteFunc(slices.Clone(wanted.Taints), has)
	c.remove = slices.DeleteFunc(slices.Clone(before.Taints), func(t domain.Taint) bool { return !has(t) || slices.Contains(wanted.Taints, t) })
	c.unrecorded = !maps.Equal(before.Labels, wanted.Labels) || !slices.Equal(before.Taints, slices.Concat(wanted.Taints, c.remove))
	return c
}

func hasKey(labels map[string]string, key string) bool {
	_, present := labels[key]
	return present
}

// pending reports whether write has anything to do. Only an administrator may change taints.
func (c changes) pending(taints bool) bool {
	return len(c.labels) > 0 || c.unrecorded || taints && len(c.add)+len(c.remove) > 0
}

// write makes the changes, unless the Node has changed since they were worked out.
func (c changes) write(ctx context.Context, client *kube.Client, taints bool) error {
	record, fields := c.wanted, map[string]any{}
	if taints {
		kept := slices.DeleteFunc(slices.Clone(c.node.Spec.Taints), func(own corev1.Taint) bool {
			replaced := slices.ContainsFunc(c.add, func(t domain.Taint) bool { return t.Key == own.Key && t.Effect == string(own.Effect) })
			return replaced || slices.Contains(c.remove, taintOf(own))
		})
		for _, t := range c.add {
			kept = append(kept, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
		}
		fields["spec"] = map[string]any{"taints": kept}
	} else {
		// They stay ours until someone has removed them.
		record.Taints = slices.Concat(record.Taints, c.remove)
	}
	var annotation any
	if len(record.Labels)+len(record.Taints) > 0 {
		var stored lossless.Record[marks]
		_ = stored.Decode([]byte(c.node.Annotations[recordAnnotation])) // With none, there is nothing to keep.
		stored.Value = record
		encoded, err := stored.Encode()
		if err != nil {
			return err
		}
		annotation = string(encoded)
	}
	fields["metadata"] = map[string]any{
		"resourceVersion": c.node.ResourceVersion, "labels": c.labels, "annotations": map[string]any{recordAnnotation: annotation},
	}
	return client.PatchNode(ctx, c.node.Name, fields)
}
