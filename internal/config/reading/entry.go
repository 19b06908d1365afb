package reading

import (
	"slices"

	"kairos-kubeadm/internal/base/yamltree"
)

type entryKind uint8

const (
	scalarEntry entryKind = iota
	listEntry
	MappingEntry
	// argEntry is one flag: its name and its text. Its parent is a list.
	argEntry
)

// Entry is a value that has been checked against its shape, with its place in
// the file. The methods that read are safe on nil, which stands for "not given".
type Entry struct {
	yamltree.Position
	Parent *Entry
	Name   string
	index  int
	Kind   entryKind
	// Value is a scalar's string, bool or json.Number.
	Value    any
	children []*Entry
	// Refused says that a problem has been reported, so that rules need not add another.
	Refused bool
}

// Child makes an entry under e without adding it.
func (e *Entry) Child(name string, at yamltree.Position) *Entry {
	return &Entry{Position: at, Parent: e, Name: name, index: len(e.children)}
}

func (e *Entry) Add(child *Entry) { e.children = append(e.children, child) }

// Get follows a path of keys. Of a flag that is given twice it finds the last, which wins.
func (e *Entry) Get(path ...string) *Entry {
	for _, name := range path {
		var found *Entry
		for _, child := range e.All() {
			if child.Name == name {
				found = child
			}
		}
		e = found
	}
	return e
}

// All returns a list's items or a mapping's values.
func (e *Entry) All() []*Entry {
	if e == nil {
		return nil
	}
	return e.children
}

// Text returns a sound string value, or "".
func (e *Entry) Text() string {
	if e == nil || e.Refused {
		return ""
	}
	text, _ := e.Value.(string)
	return text
}

// Is reports whether the entry is given as this boolean.
func (e *Entry) Is(value bool) bool { return e != nil && e.Value == value }

// Remove takes the entry out of its parent.
func (e *Entry) Remove() {
	if e != nil {
		e.Parent.children = slices.DeleteFunc(e.Parent.children, func(sibling *Entry) bool { return sibling == e })
	}
}

// Ensure follows a path of keys, making the mappings that are missing.
func (e *Entry) Ensure(at yamltree.Position, path ...string) *Entry {
	for _, name := range path {
		next := e.Get(name)
		if next == nil {
			next = e.Child(name, at)
			next.Kind = MappingEntry
			e.Add(next)
		}
		e = next
	}
	return e
}

// Plain gives the value as a domain.Document holds it.
func (e *Entry) Plain() any {
	switch e.Kind {
	case listEntry:
		items := make([]any, len(e.children))
		for i, child := range e.children {
			items[i] = child.Plain()
		}
		return items
	case MappingEntry:
		fields := make(map[string]any, len(e.children))
		for _, child := range e.children {
			fields[child.Name] = child.Plain()
		}
		return fields
	case argEntry:
		return map[string]any{"name": e.Name, "value": e.Value}
	default:
		return e.Value
	}
}
