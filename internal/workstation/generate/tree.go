package generate

import (
	"slices"
	"strconv"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/reading"
)

// text makes a pair that a mapping leaves out if value is empty.
func text(key, value string) yamltree.Pair {
	if value == "" {
		return yamltree.Pair{Key: key}
	}
	return yamltree.Field(key, yamltree.Text(value))
}

func bare(word string) *yamltree.Node {
	return &yamltree.Node{Kind: yamltree.Scalar, Bare: true, Text: word}
}

func flag(key string, on bool) yamltree.Pair {
	return yamltree.Field(key, bare(strconv.FormatBool(on)))
}

// list is nil without items.
func list(items []*yamltree.Node) *yamltree.Node {
	if len(items) == 0 {
		return nil
	}
	return &yamltree.Node{Kind: yamltree.List, Items: items}
}

// under puts value, which may be nil, at a path of keys.
func under(value *yamltree.Node, path ...string) *yamltree.Node {
	for _, key := range slices.Backward(path) {
		value = yamltree.Map(yamltree.Field(key, value))
	}
	return value
}

func textAt(n *yamltree.Node, key string) string {
	if value := n.Get(key); value != nil {
		return reading.Trim(value.Text)
	}
	return ""
}

func isFalse(n *yamltree.Node) bool {
	if n == nil {
		return false
	}
	value, ok := reading.ParseBool(n.Text)
	return ok && !value
}
