package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/lossless"
)

// marksAnnotation lists the labels and taints that came from the cloud-config, so that only those are ever removed.
const marksAnnotation = "kairos-kubeadm.io/marks"

// Marks are a Node's labels and taints.
type Marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []domain.Taint    `json:"taints,omitempty"`
}

func taintOf(t corev1.Taint) domain.Taint {
	return domain.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
}

// MarkChanges is the difference between a Node and the marks that it should have.
type MarkChanges struct {
	node   corev1.Node
	wanted Marks
	// labels has nil for one to remove.
	labels map[string]any
	// Add and Remove are taints.
	Add, Remove []domain.Taint
	unrecorded  bool
}

// CompareMarks compares a Node with wanted.
func CompareMarks(node corev1.Node, wanted Marks) MarkChanges {
	var before Marks
	_ = json.Unmarshal([]byte(node.Annotations[marksAnnotation]), &before) // With none, nothing is ours.
	c := MarkChanges{node: node, wanted: wanted, labels: map[string]any{}}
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
	c.Add = slices.DeleteFunc(slices.Clone(wanted.Taints), has)
	c.Remove = slices.DeleteFunc(slices.Clone(before.Taints), func(t domain.Taint) bool { return !has(t) || slices.Contains(wanted.Taints, t) })
	c.unrecorded = !maps.Equal(before.Labels, wanted.Labels) || !slices.Equal(before.Taints, slices.Concat(wanted.Taints, c.Remove))
	return c
}

func hasKey(labels map[string]string, key string) bool {
	_, present := labels[key]
	return present
}

// Pending reports whether SetMarks has anything to do. Only an administrator may change taints.
func (c MarkChanges) Pending(taints bool) bool {
	return len(c.labels) > 0 || c.unrecorded || taints && len(c.Add)+len(c.Remove) > 0
}

// SetMarks makes the changes, unless the Node has changed since they were worked out.
func (c *Client) SetMarks(ctx context.Context, changes MarkChanges, taints bool) error {
	record, fields := changes.wanted, map[string]any{}
	if taints {
		kept := slices.DeleteFunc(slices.Clone(changes.node.Spec.Taints), func(own corev1.Taint) bool {
			replaced := slices.ContainsFunc(changes.Add, func(t domain.Taint) bool { return t.Key == own.Key && t.Effect == string(own.Effect) })
			return replaced || slices.Contains(changes.Remove, taintOf(own))
		})
		for _, t := range changes.Add {
			kept = append(kept, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
		}
		fields["spec"] = map[string]any{"taints": kept}
	} else {
		// They stay ours until someone has removed them.
		record.Taints = slices.Concat(record.Taints, changes.Remove)
	}
	var annotation any
	if len(record.Labels)+len(record.Taints) > 0 {
		var stored lossless.Record[Marks]
		_ = stored.Decode([]byte(changes.node.Annotations[marksAnnotation])) // With none, there is nothing to keep.
		stored.Value = record
		encoded, err := stored.Encode()
		if err != nil {
			return err
		}
		annotation = string(encoded)
	}
	fields["metadata"] = map[string]any{
		"resourceVersion": changes.node.ResourceVersion, "labels": changes.labels, "annotations": map[string]any{marksAnnotation: annotation},
	}
	return c.patch(ctx, nodes+"/"+changes.node.Name, fields)
}
