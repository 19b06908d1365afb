package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/shape"
)

var (
	flagName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	textShape = &shape.Shape{Kind: shape.Text}
	argShape  = &shape.Shape{Kind: shape.Object, Fields: []*shape.Field{
		{Name: "name", Shape: textShape, Required: true},
		{Name: "value", Shape: textShape},
	}}
)

// decodeArgs reads flags in either of kubeadm's forms into one list, sorted by
// name so that both forms give the same. Repeats of a flag keep their order.
func (l *loader) decodeArgs(e *entry, n *yamltree.Node, s *shape.Shape) {
	e.kind = listEntry
	switch n.Kind {
	case yamltree.Mapping:
		l.refuseRepeats(e, n)
		for _, pair := range n.Pairs {
			l.addArg(e, pair)
		}
	case yamltree.List:
		for i, item := range n.Items {
			l.decodeArgItem(e, i, item)
		}
	default:
		l.refuseForm(e, n, s)
	}
	slices.SortStableFunc(e.children, func(a, b *entry) int { return cmp.Compare(a.name, b.name) })
	for i, arg := range e.children {
		switch {
		case i == 0 || arg.name != e.children[i-1].name:
		case n.Kind == yamltree.Mapping:
			l.refuseRepeat(arg)
		case l.olderThan(render.FirstV1Beta4Minor):
			l.refuse(arg, fmt.Sprintf("the flag is repeated, and kubeadm %s holds one value for each", l.Version),
				fmt.Sprintf("keep one, or use an image with Kubernetes 1.%d or later", render.FirstV1Beta4Minor))
		}
	}
}

// decodeArgItem reads {name, value}, and also "--name=value" and {name: value}.
func (l *loader) decodeArgItem(args *entry, index int, n *yamltree.Node) {
	scalar := func(text string) *yamltree.Node {
		return &yamltree.Node{Position: n.Position, Kind: yamltree.Scalar, Text: text}
	}
	switch {
	case n.Kind == yamltree.Null:
	case n.Kind == yamltree.Scalar && strings.Contains(n.Text, "="):
		name, value, _ := strings.Cut(n.Text, "=")
		l.addArg(args, yamltree.Pair{Position: n.Position, Key: name, Value: scalar(value)})
	case len(n.Pairs) == 1 && len(n.Repeats) == 0 && argShape.Field(n.Pairs[0].Key) == nil:
		l.addArg(args, n.Pairs[0])
	default:
		item := args.child("", n.Position)
		item.index = index
		l.decode(item, n, argShape)
		if name := item.get("name").text(); name != "" {
			l.addArg(args, yamltree.Pair{Position: n.Position, Key: name, Value: scalar(item.get("value").text())})
		}
	}
}

func (l *loader) addArg(args *entry, pair yamltree.Pair) {
	arg := args.child(strings.TrimLeft(trim(pair.Key), "-"), pair.Position)
	arg.kind, arg.value = argEntry, ""
	switch {
	case !flagName.MatchString(arg.name):
		l.refuse(arg, "not the name of a flag", "give the name and the value apart, as in max-pods: 60")
	case pair.Value.Kind != yamltree.Null:
		l.decode(arg, pair.Value, textShape)
	}
	args.add(arg)
}
