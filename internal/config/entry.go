package config

import (
	"slices"

	"kairos-kubeadm/internal/base/yamltree"
)

type entryKind uint8

const (
	scalarEntry entryKind = iota
	listEntry
	mappingEntry
	// argEntry is one flag: its name and its text. Its parent is a list.
	argEntry
)

// entry is a value that has been checked against its shape, with its place in
// the file. The methods that read are safe on nil, which stands for "not given".
type entry struct {
	yamltree.Position
	parent *entry
	name   string
	index  int
	kind   entryKind
	// value is a scalar's string, bool or json.Number.
	value    any
	children []*entry
	// refused says that a problem has been reported, so that rules need not add another.
	refused bool
}

// child makes an entry under e without adding it.
func (e *entry) child(name string, at yamltree.Position) *entry {
	return &entry{Position: at, parent: e, name: name, index: len(e.children)}
}

func (e *entry) add(child *entry) { e.children = append(e.children, child) }

// get follows a path of keys. Of a flag that is given twice it finds the last, which wins.
func (e *entry) get(path ...string) *entry {
	for _, name := range path {
		var found *entry
		for _, child := range e.all() {
			if child.name == name {
				found = child
			}
		}
		e = found
	}
	return e
}

// all returns a list's items or a mapping's values.
func (e *entry) all() []*entry {
	if e == nil {
		return nil
	}
	return e.children
}

// text returns a sound string value, or "".
func (e *entry) text() string {
	if e == nil || e.refused {
		return ""
	}
	text, _ := e.value.(string)
	return text
}

// is reports whether the entry is given as this boolean.
func (e *entry) is(value bool) bool { return e != nil && e.value == value }

// remove takes the entry out of its parent.
func (e *entry) remove() {
	if e != nil {
		e.parent.children = slices.DeleteFunc(e.parent.children, func(sibling *entry) bool { return sibling == e })
	}
}

// ensure follows a path of keys, making the mappings that are missing.
func (e *entry) ensure(at yamltree.Position, path ...string) *entry {
	for _, name := range path {
		next := e.get(name)
		if next == nil {
			next = e.child(name, at)
			next.kind = mappingEntry
			e.add(next)
		}
		e = next
	}
	return e
}

// plain gives the value as a domain.Document holds it.
func (e *entry) plain() any {
	switch e.kind {
	case listEntry:
		items := make([]any, len(e.children))
		for i, child := range e.children {
			items[i] = child.plain()
		}
		return items
	case mappingEntry:
		fields := make(map[string]any, len(e.children))
		for _, child := range e.children {
			fields[child.name] = child.plain()
		}
		return fields
	case argEntry:
		return map[string]any{"name": e.name, "value": e.value}
	default:
		return e.value
	}
}
