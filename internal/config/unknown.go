package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/shape"
)

// decodeUnknown handles a key that the object s does not have.
func (l *loader) decodeUnknown(e *entry, n *yamltree.Node, s *shape.Shape) {
	// A key passes unchecked only while there is room to warn of it.
	mayBeNew := s.Upstream && l.newerThanPinned() && !l.warnings.full()
	if s.Open && l.warnings.full() || !s.Open && l.problems.full() {
		l.reporter(s.Open)(e, "", "") // It is only counted, so spare the search for a fix.
		return
	}
	fix, certain := l.fixForUnknown(e, s)
	switch {
	case s.Open:
		l.warn(e, "this provider does not use the key", fix)
	case mayBeNew && !certain:
		l.warnUnchecked(e)
		l.decodeUnchecked(e, n)
	default:
		l.refuse(e, "unknown key", fix)
	}
}

// reporter picks between a warning and a refusal.
func (l *loader) reporter(onlyWarn bool) func(e *entry, message, fix string) {
	if onlyWarn {
		return l.warn
	}
	return l.refuse
}

func (l *loader) warnUnchecked(e *entry) {
	l.warn(e, fmt.Sprintf("not known up to Kubernetes 1.%d, so it goes to kubeadm %s unchecked", pinnedMinor, l.Version), "check its spelling")
}

// fixForUnknown is certain where the key is a slip of spelling or indentation,
// and so cannot be a field of some later Kubernetes.
func (l *loader) fixForUnknown(e *entry, s *shape.Shape) (fix string, certain bool) {
	names := make([]string, len(s.Fields))
	for i, field := range s.Fields {
		names[i] = field.Name
	}
	near := nearest(e.name, names)
	homes := homesByKey()[simplify(e.name)]
	switch {
	case near != "" && (len(homes) == 0 || simplify(near) == simplify(e.name)):
		return "did you mean " + near + "?", true
	case e.parent == l.block && s.Field("cluster_"+e.name) != nil:
		return "did you mean " + s.Field("cluster_"+e.name).Name + "?", true
	case len(homes) > 0:
		return fixForMisplaced(l.keyOf(e.parent), homes)
	case strings.ContainsAny(e.name, ":="):
		return `write "key: value", with a space after the colon`, true
	case len(names) <= 12:
		return "remove it, or use one of " + strings.Join(names, ", "), false
	}
	return "remove it, or look it up with `kairos-kubeadm schema`", false
}

// fixForMisplaced names the homes of a key that are closest to where it stands.
func fixForMisplaced(here string, homes []string) (fix string, certain bool) {
	shared := func(home string) int {
		a, b := strings.Split(here, "."), strings.Split(home, ".")
		n := 0
		for n < min(len(a), len(b)) && a[n] == b[n] {
			n++
		}
		return n
	}
	best := slices.MaxFunc(homes, func(a, b string) int { return cmp.Compare(shared(a), shared(b)) })
	closest := slices.DeleteFunc(slices.Clone(homes), func(home string) bool { return shared(home) < shared(best) })
	parent := best[:strings.LastIndex(best, ".")]
	indented := strings.HasPrefix(parent, here+".") || strings.HasPrefix(here, parent+".")
	return "it belongs at " + strings.Join(closest[:min(len(closest), 3)], " or "), indented
}

// homesByKey maps each simplified key to the full paths where it is valid.
var homesByKey = sync.OnceValue(func() map[string][]string {
	homes := map[string][]string{}
	clusterShape().Walk(clusterKey, func(path string, field *shape.Field) {
		key := simplify(field.Name)
		homes[key] = append(homes[key], path)
	})
	return homes
})

// simplify makes pod_subnet, pod-subnet and podSubnet the same.
func simplify(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// nearest returns the candidate that word is likely a misspelling of, or "".
func nearest(word string, candidates []string) string {
	if len(word) > maxShown {
		return ""
	}
	word = simplify(word)
	best, limit := "", min(2, len(word)/2)
	for _, candidate := range candidates {
		simple := simplify(candidate)
		if len(simple) > len(word)+limit || len(word) > len(simple)+limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, simple); distance <= limit {
			best, limit = candidate, distance-1
		}
	}
	return best
}

// decodeUnchecked adds a value that has no shape, with the types that YAML gives it.
func (l *loader) decodeUnchecked(e *entry, n *yamltree.Node) {
	switch n.Kind {
	case yamltree.Null:
		return
	case yamltree.Mapping:
		e.kind = mappingEntry
		l.refuseRepeats(e, n)
		for _, pair := range n.Pairs {
			l.decodeUnchecked(e.child(pair.Key, pair.Position), pair.Value)
		}
	case yamltree.List:
		e.kind = listEntry
		for _, item := range n.Items {
			l.decodeUnchecked(e.child("", item.Position), item)
		}
	default:
		l.decode(e, n, &shape.Shape{Kind: guessKind(n), Bits: 64})
	}
	e.parent.add(e)
}

func guessKind(n *yamltree.Node) shape.Kind {
	if !n.Bare {
		return shape.Text
	}
	if _, ok := parseBool(n.Text); ok {
		return shape.Bool
	}
	if _, ok := parseInteger(n.Text, &shape.Shape{Bits: 64}); ok {
		return shape.Integer
	}
	if _, ok := parseNumber(n.Text); ok && strings.Contains(n.Text, ".") {
		return shape.Number
	}
	return shape.Text
}
