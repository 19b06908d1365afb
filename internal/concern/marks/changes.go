package marks

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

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

// file is what a node's cloud-config says of its Node.
type file struct {
	// marks are those of the node section.
	marks
	// all are its taints with those of nodeRegistration. former are those of the file that last took effect.
	all, former []domain.Taint
	now         time.Time
}

// changes is the difference between a Node and the marks that it should have.
type changes struct {
	node   corev1.Node
	wanted file
	// labels has nil for one to remove.
	labels map[string]any
	// add and remove are taints.
	add, remove []domain.Taint
	unrecorded  bool
	// followed are the taints of the file that the Node was last brought in line with.
	followed []domain.Taint
}

// compare compares a Node with wanted.
func compare(node corev1.Node, wanted file) changes {
	var before marks
	_ = json.Unmarshal([]byte(node.Annotations[recordAnnotation]), &before) // With none, nothing is ours.
	c := changes{node: node, wanted: wanted, labels: map[string]any{}, followed: wanted.former}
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
	stored, found := courseOf(node)
	if found {
		c.followed = stored.Value.Followed
	}
	present := taintsOn(node)
	// Those of nodeRegistration are added only when the file changes, since an administrator may have removed them.
	c.add = without(slices.Concat(wanted.Taints, without(without(wanted.all, wanted.Taints), c.followed)), present)
	for _, t := range without(slices.Concat(before.Taints, without(c.followed, before.Taints)), wanted.all) {
		if slices.Contains(present, t) {
			c.remove = append(c.remove, t)
		}
	}
	c.unrecorded = !maps.Equal(before.Labels, wanted.Labels) || !slices.Equal(before.Taints, slices.Concat(wanted.Taints, c.remove)) ||
		!found || !slices.Equal(stored.Value.Wanted, wanted.all)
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

// write makes the changes, unless the Node has changed since they were worked out. Without the right to change taints, it asks for that.
func (c changes) write(ctx context.Context, client *kube.Client, taints bool) error {
	record, fields := c.wanted.marks, map[string]any{}
	followed, found := courseOf(c.node)
	followed.Value = course{Wanted: c.wanted.all, Followed: c.followed}
	if taints {
		followed.Value.Followed, fields["spec"] = c.wanted.all, map[string]any{"taints": retainted(c.node, c.add, c.remove)}
	} else {
		// They stay ours until someone has removed them.
		record.Taints = slices.Concat(record.Taints, c.remove)
		// A new Node asks in any case, to have the taints that it has joined with known as its own.
		if !slices.Equal(c.followed, c.wanted.all) || !found && isNew(c.node, c.wanted.now) {
			c.labels[followKey] = "asked"
		}
	}
	encodedCourse, err := followed.Encode()
	if err != nil {
		return err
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
		"resourceVersion": c.node.ResourceVersion, "labels": c.labels, "annotations": map[string]any{recordAnnotation: annotation, followKey: string(encodedCourse)},
	}
	return client.PatchNode(ctx, c.node.Name, fields)
}
