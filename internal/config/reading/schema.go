package reading

import (
	"sync"

	"kairos-kubeadm/internal/config/shape"
)

// Schema is what a block is read against.
type Schema struct {
	Shape *shape.Shape
	// Kinds are the native documents that `config` takes.
	Kinds []Kind
	// Unread are the kinds that a file for kubeadm may hold too, and that no node uses.
	Unread []string
	// Minor is the last Kubernetes whose fields Shape has.
	Minor int

	index sync.Once
	homes map[string][]string
}

// Kind names a Kubernetes document, and the section of `config` that holds it.
type Kind struct{ Name, Section string }

// homesOf returns the full paths where a key, however it is spelt, is valid.
func (s *Schema) homesOf(key string) []string {
	s.index.Do(func() {
		s.homes = map[string][]string{}
		s.Shape.Walk(ClusterKey, func(path string, field *shape.Field) {
			name := Simplify(field.Name)
			s.homes[name] = append(s.homes[name], path)
		})
	})
	return s.homes[Simplify(key)]
}
