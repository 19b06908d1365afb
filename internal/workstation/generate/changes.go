package generate

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/settings"
)

// checkChange refuses what a machine that runs on its former file would refuse.
func (g *generator) checkChange(file File, now config.Result) {
	former := config.Load(file.Path, g.earlier[file.Path], config.Options{Member: true}).Cluster
	if former == nil || now.Cluster == nil {
		return
	}
	for _, key := range settings.RefusedBetween(*former, *now.Cluster) {
		at := file.Position
		if pair := find(file.sections, strings.Split(key, ".")); pair != nil {
			at = cmp.Or(pair.Value.Position, pair.Position, at)
		}
		g.Refuse(at, key, "it differs from the files in "+g.Dir+", and a running machine cannot change it",
			"write the former value; for a machine that is not installed yet, has been reset or runs with this value, delete its file there")
	}
	for _, key := range settings.FixedAndLeftOut(*former, *now.Cluster) {
		g.Warn(yamltree.Position{File: file.File}, key, "it is gone since the files in "+g.Dir+", and a running cluster keeps the former value", "write it again, so that the file says what is true")
	}
}

// differences names the keys in which two cloud-configs differ. It shows no value, since any may be secret.
func differences(before, after []byte) (changed []string) {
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
