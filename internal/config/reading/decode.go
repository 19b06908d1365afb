package reading

import (
	"fmt"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/shape"
)

// decode checks n against s and fills e with its clean form.
func (r *Reading) decode(e *Entry, n *yamltree.Node, s *shape.Shape) {
	switch {
	case n.Kind == yamltree.Tagged:
		r.refuseTag(e)
	case s.Kind == shape.Free:
		r.decodeFree(e, n, s)
	case s.Kind == shape.Sections:
		r.decodeSections(e, n, s)
	case s.Kind == shape.Args:
		r.decodeArgs(e, n, s)
	case s.Kind == shape.Object && (n.Kind == yamltree.Mapping || n.Kind == yamltree.Null):
		r.decodeFields(e, n, s)
		r.checkRequired(e, s)
	case s.Kind == shape.Map && n.Kind == yamltree.Mapping:
		r.decodeMap(e, n, s.Elem)
	case s.Kind == shape.List && n.Kind == yamltree.List:
		r.decodeList(e, n, s.Elem)
	case n.Kind == yamltree.Scalar:
		r.decodeScalar(e, n, s)
	case s.Kind == shape.Text && len(n.Items) == 1 && isIPv6(n.Items[0].Text):
		r.decodeScalar(e, n.Items[0], s) // Without quotes, [2001:db8::1] is a list to YAML.
	default:
		r.refuseForm(e, n, s)
	}
}

func (r *Reading) refuseTag(e *Entry) {
	r.Refuse(e, "the value starts with a YAML tag, which nothing on the node resolves", "write the value itself, in quotes if it starts with !")
}

// refuseForm reports a list, mapping or single value where another belongs.
func (r *Reading) refuseForm(e *Entry, n *yamltree.Node, s *shape.Shape) {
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
	case s.Kind == shape.Text && (e.Kind == argEntry || strings.HasSuffix(e.Name, "Subnet") || strings.EqualFold(e.Name, domain.NoProxy)):
		fix = "write it on one line, with a comma between the items"
	case s.Kind == shape.Text:
		fix += ", in quotes if it has brackets or a colon"
	}
	r.Refuse(e, "wrong type: it is "+found, fix)
}

// isBlank reports whether n says nothing, as an empty section or an unfilled template does.
func isBlank(n *yamltree.Node, s *shape.Shape) bool {
	return n.Kind == yamltree.Null || n.Kind == yamltree.Scalar && s.Kind != shape.Text && Trim(n.Text) == ""
}

func (r *Reading) refuseRepeats(e *Entry, n *yamltree.Node) {
	for _, pair := range n.Repeats {
		r.RefuseRepeat(e.Child(pair.Key, pair.Position))
	}
}

func (r *Reading) RefuseRepeat(e *Entry) {
	r.Refuse(e, "the key is repeated", "keep one, and move into it what the other holds")
}

// decodeFields adds n's pairs to the object e, which may have some already.
func (r *Reading) decodeFields(e *Entry, n *yamltree.Node, s *shape.Shape) {
	e.Kind = MappingEntry
	r.refuseRepeats(e, n)
	given := map[string]bool{}
	for _, field := range s.Fields {
		given[field.Name] = len(e.children) > 0 && e.Get(field.Name) != nil
	}
	for _, pair := range n.Pairs {
		child := e.Child(Trim(pair.Key), pair.Position)
		field := s.Field(child.Name)
		if field == nil && s.Kind == shape.Sections && r.passesOver(child, child.Name) {
			continue
		} else if field == nil {
			r.decodeUnknown(child, pair.Value, s)
			continue
		}
		if given[field.Name] {
			r.RefuseRepeat(child)
			continue
		}
		given[field.Name] = true
		if child.Name != field.Name {
			r.Warn(child, "the key is in another letter case", "write "+field.Name)
			child.Name = field.Name
		}
		r.decodeField(child, pair.Value, field)
	}
}

func (r *Reading) decodeField(e *Entry, n *yamltree.Node, field *shape.Field) {
	if isBlank(n, field.Shape) {
		if field.Switch {
			if e.Value = ""; field.Kind == shape.Object {
				e.Kind = MappingEntry
			}
			e.Parent.Add(e)
		}
		return
	}
	e.Parent.Add(e)
	if r.OlderThan(field.Since) {
		r.Refuse(e, fmt.Sprintf("Kubernetes %s does not have this field", r.Version),
			fmt.Sprintf("remove it, or use an image with Kubernetes 1.%d or later", field.Since))
		return
	}
	r.decode(e, n, field.Shape)
}

func (r *Reading) checkRequired(e *Entry, s *shape.Shape) {
	for _, field := range s.Fields {
		if !field.Required {
			continue
		}
		fix := "add it"
		if field.Doc != "" {
			fix = "add it: " + strings.ToLower(field.Doc[:1]) + strings.TrimSuffix(field.Doc[1:], ".")
		}
		switch child := e.Get(field.Name); {
		case child == nil:
			r.Refuse(e.Child(field.Name, e.Position), "missing or empty", fix)
		case !child.Refused && (child.Value == "" || child.Kind == listEntry && len(child.children) == 0):
			r.Refuse(child, "missing or empty", fix)
		}
	}
}

func (r *Reading) decodeMap(e *Entry, n *yamltree.Node, elem *shape.Shape) {
	e.Kind = MappingEntry
	r.refuseRepeats(e, n)
	given := make(map[string]bool, len(n.Pairs))
	for _, pair := range n.Pairs {
		child := e.Child(Trim(pair.Key), pair.Position)
		switch {
		case given[child.Name]:
			r.RefuseRepeat(child)
		case pair.Value.Kind == yamltree.Null && elem.Kind == shape.Text:
			child.Value = ""
		default:
			r.decode(child, pair.Value, elem)
		}
		given[child.Name] = true
		e.Add(child)
	}
}

func (r *Reading) decodeList(e *Entry, n *yamltree.Node, elem *shape.Shape) {
	e.Kind = listEntry
	for i, item := range n.Items {
		if item.Kind == yamltree.Null {
			continue
		}
		child := e.Child("", item.Position)
		child.index = i
		r.decode(child, item, elem)
		e.Add(child)
	}
}

// decodeSections reads `config`: a mapping, or text that holds any mix of
// mappings of sections and native Kubernetes documents.
func (r *Reading) decodeSections(e *Entry, n *yamltree.Node, s *shape.Shape) {
	e.Kind = MappingEntry
	documents := []*yamltree.Node{n}
	if n.Kind == yamltree.Scalar {
		var err *yamltree.Error
		if documents, err = n.ParseText(); err != nil {
			if !n.Literal {
				err.Fix = `start the block with "config: |", and ` + err.Fix
			}
			e.Refused = true
			r.Problems.Add(err.Position, r.KeyOf(e), err.Message, err.Fix)
			return
		}
	}
	for _, document := range documents {
		switch {
		case document.Kind == yamltree.Null:
		case document.Kind != yamltree.Mapping:
			r.refuseForm(e, document, s)
		case pairNamed(document, "kind") != nil || pairNamed(document, "apiVersion") != nil:
			r.decodeNative(e, document, s)
		default:
			r.decodeFields(e, document, s)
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
		i = slices.IndexFunc(n.Pairs, func(p yamltree.Pair) bool { return strings.EqualFold(Trim(p.Key), key) })
	}
	if i < 0 {
		return nil
	}
	return &n.Pairs[i]
}

// decodeNative files a document that has a kind under the section for that kind.
func (r *Reading) decodeNative(config *Entry, n *yamltree.Node, s *shape.Shape) {
	var kinds []string
	for _, kind := range r.Schema.Kinds {
		kinds = append(kinds, kind.Name)
	}
	kind := pairNamed(n, "kind")
	if kind == nil {
		r.Refuse(config.Child("kind", n.Position), "the document has an apiVersion but no kind", "add one of "+strings.Join(kinds, ", "))
		return
	}
	name := Trim(kind.Value.Text)
	i := slices.IndexFunc(kinds, func(known string) bool { return strings.EqualFold(known, name) })
	if r.passesOver(config.Child("kind", kind.Position), name) {
		return
	} else if i < 0 {
		fix := "remove it; config takes " + strings.Join(kinds, ", ")
		if near := Nearest(name, kinds); near != "" {
			fix = "did you mean " + near + "?"
		}
		r.Refuse(config.Child("kind", kind.Position), "a document of kind "+r.Quote(name)+" cannot be used", fix)
		return
	}
	section := config.Child(r.Schema.Kinds[i].Section, n.Position)
	if config.Get(section.Name) != nil {
		r.Refuse(section, "there is a second "+kinds[i], "merge the two into one")
		return
	}
	r.decodeField(section, n, s.Field(section.Name))
}

// passesOver warns of a document whose kind no node uses, and reports whether it is one.
func (r *Reading) passesOver(e *Entry, kind string) bool {
	i := slices.IndexFunc(r.Schema.Unread, func(unread string) bool { return strings.EqualFold(unread, kind) })
	if i >= 0 {
		r.Warn(e, "the "+r.Schema.Unread[i]+" is not used, since nodes upgrade and reset by their own rules", "remove it")
	}
	return i >= 0
}

// DecodeLoosely fills e from a value outside the block. What would be refused there is a warning, and marked.
func (r *Reading) DecodeLoosely(e *Entry, n *yamltree.Node, s *shape.Shape) {
	strict := Reading{Schema: r.Schema, Version: r.Version, Token: r.Token}
	strict.decode(e, n, s)
	for _, p := range append(strict.Problems.List, strict.Warnings.List...) {
		r.Warnings.Add(yamltree.Position{File: p.File, Line: p.Line}, p.Key, p.Message, p.Fix)
	}
}
