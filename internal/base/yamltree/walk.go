package yamltree

import (
	"slices"
	"strings"
)

// TextOf is a scalar's text, or "" for nil.
func TextOf(n *Node) string {
	if n == nil {
		return ""
	}
	return n.Text
}

// ItemsOf is a copy of a list's items, or none for nil.
func ItemsOf(list *Node) []*Node {
	if list == nil {
		return nil
	}
	return slices.Clone(list.Items)
}

// Walk visits a tree's nodes, each with the key that it or its list is under.
func Walk(n *Node, key string, visit func(key string, n *Node)) {
	if n == nil {
		return
	}
	visit(key, n)
	for _, item := range n.Items {
		Walk(item, key, visit)
	}
	for _, pair := range n.Pairs {
		Walk(pair.Value, pair.Key, visit)
	}
}

// AsMapping is a JSON patch's operation as a merge would have it, or nil if there is no such. keys lead to what it sets.
func AsMapping(operation *Node) (keys []string, mapping *Node) {
	verb, target, value := TextOf(operation.Get("op")), TextOf(operation.Get("path")), operation.Get("value")
	if verb != "add" && verb != "replace" || value == nil || !strings.HasPrefix(target, "/") {
		return nil, nil
	}
	keys = strings.Split(target[1:], "/")
	for i, key := range slices.Backward(keys) {
		if strings.Trim(key, "-0123456789") == "" {
			return nil, nil
		}
		keys[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(key)
		value = &Node{Position: value.Position, Kind: Mapping, Pairs: []Pair{{Position: value.Position, Key: keys[i], Value: value}}}
	}
	return keys, value
}
