package config

import (
	"fmt"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/shape"
)

// decode checks n against s and fills e with its clean form.
func (l *loader) decode(e *entry, n *yamltree.Node, s *shape.Shape) {
	switch {
	case n.Kind == yamltree.Tagged:
		l.refuse(e, "the value starts with a YAML tag, which nothing on the node resolves", "write the value itself, in quotes if it starts with !")
	case s.Kind == shape.Sections:
		l.decodeSections(e, n, s)
	case s.Kind == shape.Args:
		l.decodeArgs(e, n, s)
	case s.Kind == shape.Object && (n.Kind == yamltree.Mapping || n.Kind == yamltree.Null):
		l.decodeFields(e, n, s)
		l.checkRequired(e, s)
	case s.Kind == shape.Map && n.Kind == yamltree.Mapping:
		l.decodeMap(e, n, s.Elem)
	case s.Kind == shape.List && n.Kind == yamltree.List:
		l.decodeList(e, n, s.Elem)
	case n.Kind == yamltree.Scalar:
		l.decodeScalar(e, n, s)
	case s.Kind == shape.Text && len(n.Items) == 1 && isIPv6(n.Items[0].Text):
		l.decodeScalar(e, n.Items[0], s) // Without quotes, [2001:db8::1] is a list to YAML.
	default:
		l.refuseForm(e, n, s)
	}
}

// refuseForm reports a list, mapping or single value where another belongs.
func (l *loader) refuseForm(e *entry, n *yamltree.Node, s *shape.Shape) {
	found := map[yamltree.Kind]string{
		yamltree.Null: "empty", yamltree.Scalar: "a single value", yamltree.List: "a list",
		yamltree.Mapping: "a mapping", yamltree.Tagged: "a tagged value",
	}[n.Kind]
	fix := "write " + s.Describe()
	switch {
	case s.Kind == shape.List:
		fix += `, with "- " before each item`
	case s.Kind == shape.Object || s.Kind == shape.Map:
		fix += `, with "key: value" on each line and a space after the colon`
	case s.Kind == shape.Text && (e.kind == argEntry || strings.HasSuffix(e.name, "Subnet") || strings.EqualFold(e.name, domain.NoProxy)):
		fix = "write it on one line, with a comma between the items"
	case s.Kind == shape.Text:
		fix += ", in quotes if it has brackets or a colon"
	}
	l.refuse(e, "wrong type: it is "+found, fix)
}

// isBlank reports whether n says nothing, as an empty section or an unfilled template does.
func isBlank(n *yamltree.Node, s *shape.Shape) bool {
	return n.Kind == yamltree.Null || n.Kind == yamltree.Scalar && s.Kind != shape.Text && trim(n.Text) == ""
}

func (l *loader) refuseRepeats(e *entry, n *yamltree.Node) {
	for _, pair := range n.Repeats {
		l.refuseRepeat(e.child(pair.Key, pair.Position))
	}
}

func (l *loader) refuseRepeat(e *entry) {
	l.refuse(e, "the key is repeated", "keep one, and move into it what the other holds")
}

// decodeFields adds n's pairs to the object e, which may have some already.
func (l *loader) decodeFields(e *entry, n *yamltree.Node, s *shape.Shape) {
	e.kind = mappingEntry
	l.refuseRepeats(e, n)
	given := map[string]bool{}
	for _, field := range s.Fields {
		given[field.Name] = len(e.children) > 0 && e.get(field.Name) != nil
	}
	for _, pair := range n.Pairs {
		child := e.child(trim(pair.Key), pair.Position)
		field := s.Field(child.name)
		if field == nil {
			l.decodeUnknown(child, pair.Value, s)
			continue
		}
		if given[field.Name] {
			l.refuseRepeat(child)
			continue
		}
		given[field.Name] = true
		if child.name != field.Name {
			l.warn(child, "the key is in another letter case", "write "+field.Name)
			child.name = field.Name
		}
		l.decodeField(child, pair.Value, field)
	}
}

func (l *loader) decodeField(e *entry, n *yamltree.Node, field *shape.Field) {
	if isBlank(n, field.Shape) {
		if field.Switch {
			if e.value = ""; field.Kind == shape.Object {
				e.kind = mappingEntry
			}
			e.parent.add(e)
		}
		return
	}
	e.parent.add(e)
	if l.olderThan(field.Since) {
		l.refuse(e, fmt.Sprintf("Kubernetes %s does not have this field", l.Version),
			fmt.Sprintf("remove it, or use an image with Kubernetes 1.%d or later", field.Since))
		return
	}
	l.decode(e, n, field.Shape)
}

func (l *loader) checkRequired(e *entry, s *shape.Shape) {
	for _, field := range s.Fields {
		if !field.Required {
			continue
		}
		fix := "add it"
		if field.Doc != "" {
			fix = "add it: " + strings.ToLower(field.Doc[:1]) + strings.TrimSuffix(field.Doc[1:], ".")
		}
		switch child := e.get(field.Name); {
		case child == nil:
			l.refuse(e.child(field.Name, e.Position), "missing or empty", fix)
		case !child.refused && (child.value == "" || child.kind == listEntry && len(child.children) == 0):
			l.refuse(child, "missing or empty", fix)
		}
	}
}

func (l *loader) decodeMap(e *entry, n *yamltree.Node, elem *shape.Shape) {
	e.kind = mappingEntry
	l.refuseRepeats(e, n)
	given := make(map[string]bool, len(n.Pairs))
	for _, pair := range n.Pairs {
		child := e.child(trim(pair.Key), pair.Position)
		switch {
		case given[child.name]:
			l.refuseRepeat(child)
		case pair.Value.Kind == yamltree.Null && elem.Kind == shape.Text:
			child.value = ""
		default:
			l.decode(child, pair.Value, elem)
		}
		given[child.name] = true
		e.add(child)
	}
}

func (l *loader) decodeList(e *entry, n *yamltree.Node, elem *shape.Shape) {
	e.kind = listEntry
	for i, item := range n.Items {
		if item.Kind == yamltree.Null {
			continue
		}
		child := e.child("", item.Position)
		child.index = i
		l.decode(child, item, elem)
		e.add(child)
	}
}

// decodeSections reads `config`: a mapping, or text that holds any mix of
// mappings of sections and native Kubernetes documents.
func (l *loader) decodeSections(e *entry, n *yamltree.Node, s *shape.Shape) {
	e.kind = mappingEntry
	documents := []*yamltree.Node{n}
	if n.Kind == yamltree.Scalar {
		var err *yamltree.Error
		if documents, err = n.ParseText(); err != nil {
			if !n.Literal {
				err.Fix = `start the block with "config: |", and ` + err.Fix
			}
			e.refused = true
			l.problems.add(err.Position, l.keyOf(e), err.Message, err.Fix)
			return
		}
	}
	for _, document := range documents {
		switch {
		case document.Kind == yamltree.Null:
		case document.Kind != yamltree.Mapping:
			l.refuseForm(e, document, s)
		case pairNamed(document, "kind") != nil || pairNamed(document, "apiVersion") != nil:
			l.decodeNative(e, document, s)
		default:
			l.decodeFields(e, document, s)
		}
	}
}

// pairNamed finds a key in any letter case, or returns nil. An exact match wins.
func pairNamed(n *yamltree.Node, key string) *yamltree.Pair {
	if n == nil {
		return nil
	}
	i := slices.IndexFunc(n.Pairs, func(p yamltree.Pair) bool { return p.Key == key })
	if i < 0 {
		i = slices.IndexFunc(n.Pairs, func(p yamltree.Pair) bool { return strings.EqualFold(trim(p.Key), key) })
	}
	if i < 0 {
		return nil
	}
	return &n.Pairs[i]
}

// decodeNative files a document that has a kind under the section for that kind.
func (l *loader) decodeNative(config *entry, n *yamltree.Node, s *shape.Shape) {
	var kinds []string
	for _, t := range documentTypes {
		kinds = append(kinds, t.current.Name())
	}
	kind := pairNamed(n, "kind")
	if kind == nil {
		l.refuse(config.child("kind", n.Position), "the document has an apiVersion but no kind", "add one of "+strings.Join(kinds, ", "))
		return
	}
	name := trim(kind.Value.Text)
	i := slices.IndexFunc(kinds, func(known string) bool { return strings.EqualFold(known, name) })
	if i < 0 {
		fix := "remove it; config takes " + strings.Join(kinds, ", ")
		if near := nearest(name, kinds); near != "" {
			fix = "did you mean " + near + "?"
		}
		l.refuse(config.child("kind", kind.Position), "a document of kind "+l.quote(name)+" cannot be used", fix)
		return
	}
	section := config.child(documentTypes[i].section, n.Position)
	if config.get(section.name) != nil {
		l.refuse(section, "there is a second "+kinds[i], "merge the two into one")
		return
	}
	l.decodeField(section, n, s.Field(section.name))
}
