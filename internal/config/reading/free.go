package reading

import (
	"slices"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/shape"
)

// decodeFree leaves a mapping as text, in which each scalar has its spelling. An empty one is "".
func (r *Reading) decodeFree(e *Entry, n *yamltree.Node, s *shape.Shape) {
	if n.Kind == yamltree.Scalar {
		documents, err := n.ParseText()
		if err != nil {
			e.Refused = true
			r.Problems.Add(err.Position, r.KeyOf(e), err.Message, err.Fix)
			return
		}
		switch documents = slices.DeleteFunc(documents, func(d *yamltree.Node) bool { return d.Kind == yamltree.Null }); len(documents) {
		case 0:
			n = &yamltree.Node{Kind: yamltree.Mapping}
		case 1:
			n = documents[0]
		default:
			r.Refuse(e, "the text has several documents", "merge them into one")
			return
		}
	}
	if n.Kind != yamltree.Mapping {
		r.refuseForm(e, n, s)
		return
	}
	if e.Value = ""; !r.checkFree(e, n) || len(n.Pairs) == 0 {
		return
	}
	text, err := n.Encode()
	if e.Value = string(text); err != nil {
		r.Refuse(e, "it cannot be written as YAML", "remove any character that is not text")
	}
}

// checkFree reports whether n can be handed on without a loss.
func (r *Reading) checkFree(e *Entry, n *yamltree.Node) bool {
	sound := n.Kind != yamltree.Tagged && len(n.Repeats) == 0
	if r.refuseRepeats(e, n); n.Kind == yamltree.Tagged {
		r.refuseTag(e)
	}
	for i, item := range n.Items {
		child := e.Child("", item.Position)
		child.index = i
		sound = r.checkFree(child, item) && sound
	}
	for _, pair := range n.Pairs {
		sound = r.checkFree(e.Child(pair.Key, pair.Position), pair.Value) && sound
	}
	return sound
}
