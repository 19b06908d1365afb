// Package edit compares cloud-configs and makes one out of another, as text. It does no I/O.
package edit

import (
	"maps"
	"slices"
	"strconv"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/reading"
)

// Differences names the keys in which two cloud-configs differ. It shows no value, since any may be secret.
func Differences(before, after []byte) (changed []string) {
	old, current := flatten(before), flatten(after)
	keys := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(current)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		was, had := old[key]
		switch is, has := current[key]; {
		case !had:
			changed = append(changed, key+" (added)")
		case !has:
			changed = append(changed, key+" (removed)")
		case was != is:
			changed = append(changed, key+" (changed)")
		}
	}
	return changed
}

// flatten has each value of a cloud-config under its dotted key. A list is one value.
func flatten(text []byte) map[string]string {
	values := map[string]string{}
	var add func(key string, n *yamltree.Node)
	add = func(key string, n *yamltree.Node) {
		if key == ".cluster.config" {
			if sections, _ := n.ParseText(); len(sections) == 1 {
				key, n = ".config", sections[0]
			}
		}
		for _, pair := range n.Pairs {
			add(key+"."+reading.ShowKey(pair.Key), pair.Value)
		}
		if len(n.Pairs) == 0 && key != "" {
			encoded, _ := n.Encode() // What has been parsed can be written.
			values[key[1:]] += strconv.Quote(string(encoded))
		}
	}
	if documents, _ := yamltree.Parse("", reading.UTF8(text)); len(documents) > 0 {
		add("", documents[0])
	}
	return values
}
