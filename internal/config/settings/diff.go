// Package settings works out what a changed cloud-config means for a live
// cluster. It is pure, and works on documents in the image's kubeadm format.
package settings

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
)

// Edit is one difference between two documents.
type Edit struct {
	Path []string
	// Item names one entry of the list at Path, such as an argument or a SAN.
	Item string
	// Value is nil for a removal. With Item it is all the list's entries of that name.
	Value any
}

// Key is the edit's place as the user would write it.
func (e Edit) Key() string {
	if e.Item != "" {
		return strings.Join(e.Path, ".") + "[" + e.Item + "]"
	}
	return strings.Join(e.Path, ".")
}

// keyedLists are edited entry by entry, so that one file's change keeps the entries of another's.
var keyedLists = []string{"extraArgs", "kubeletExtraArgs", "extraEnvs", "extraVolumes", "certSANs", "serverCertSANs", "peerCertSANs"}

// notSettings are decided by the image.
var notSettings = []string{"apiVersion", "kind", "kubernetesVersion"}

// Diff lists the edits that turn from into to, sorted by place.
func Diff(from, to domain.Document) []Edit { return diff(nil, from, to) }

func diff(path []string, from, to map[string]any) []Edit {
	var edits []Edit
	for _, key := range sortedKeys(from, to) {
		if path == nil && slices.Contains(notSettings, key) {
			continue
		}
		here := append(slices.Clone(path), key)
		before, after := from[key], to[key]
		beforeMap, wasMap := before.(map[string]any)
		afterMap, isMap := after.(map[string]any)
		beforeList, wasList := before.([]any)
		afterList, isList := after.([]any)
		switch {
		case (wasMap || before == nil) && (isMap || after == nil):
			edits = append(edits, diff(here, beforeMap, afterMap)...)
		case (wasList || isList) && slices.Contains(keyedLists, key):
			edits = append(edits, diffItems(here, byName(beforeList), byName(afterList))...)
		case !sameValue(before, after):
			edits = append(edits, Edit{Path: here, Value: after})
		}
	}
	return edits
}

func diffItems(path []string, from, to map[string][]any) []Edit {
	var edits []Edit
	for _, name := range sortedKeys(from, to) {
		switch entries, kept := to[name]; {
		case !kept:
			edits = append(edits, Edit{Path: path, Item: name})
		case !reflect.DeepEqual(from[name], entries):
			edits = append(edits, Edit{Path: path, Item: name, Value: entries})
		}
	}
	return edits
}

// sameValue knows that kubeadm stores "90s" as "1m30s".
func sameValue(a, b any) bool {
	textA, _ := a.(string)
	textB, _ := b.(string)
	durationA, errA := time.ParseDuration(textA)
	durationB, errB := time.ParseDuration(textB)
	if errA == nil && errB == nil {
		return durationA == durationB
	}
	return reflect.DeepEqual(a, b)
}

// Apply returns a copy of document with the edits made.
func Apply(document domain.Document, edits []Edit) domain.Document {
	result := document.Clone()
	for _, edit := range edits {
		value := edit.Value
		if edit.Item != "" {
			list, _ := result.Get(edit.Path...).([]any)
			list = slices.DeleteFunc(list, func(entry any) bool { return nameOf(entry) == edit.Item })
			entries, _ := edit.Value.([]any)
			if list = append(list, entries...); len(list) > 0 {
				value = list
			}
		}
		if value == nil {
			result.Delete(edit.Path...)
		} else {
			result.Set(value, edit.Path...)
		}
	}
	return result
}

func byName(list []any) map[string][]any {
	named := map[string][]any{}
	for _, entry := range list {
		named[nameOf(entry)] = append(named[nameOf(entry)], entry)
	}
	return named
}

func nameOf(entry any) string {
	if fields, ok := entry.(map[string]any); ok {
		entry = fields["name"]
	}
	name, _ := entry.(string)
	return name
}

func sortedKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
