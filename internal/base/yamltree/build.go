package yamltree

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Text makes a scalar that is a string, whatever it looks like.
func Text(text string) *Node { return &Node{Kind: Scalar, Text: text} }

// Field makes a pair that has its value's place. value may be nil.
func Field(key string, value *Node) Pair {
	pair := Pair{Key: key, Value: value}
	if value != nil {
		pair.Position = value.Position
	}
	return pair
}

// Map makes a mapping of the pairs that have a value. It is nil if none has.
func Map(pairs ...Pair) *Node {
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(pair Pair) bool { return pair.Value == nil })
	if len(pairs) == 0 {
		return nil
	}
	return &Node{Kind: Mapping, Pairs: pairs}
}

// Merge lays each layer over those before it, and changes none. Mappings merge key by key, and any
// other value replaces what was there, unless it is empty. Layers may be nil.
func Merge(layers ...*Node) (merged *Node) {
	for _, layer := range layers {
		switch {
		case layer == nil, layer.Kind == Null && merged != nil:
		case merged == nil || merged.Kind != Mapping || layer.Kind != Mapping:
			merged = layer
		default:
			pairs, index := slices.Clone(merged.Pairs), map[string]int{}
			for i, pair := range pairs {
				index[pair.Key] = i
			}
			for _, pair := range layer.Pairs {
				if i, found := index[pair.Key]; found {
					pair.Value = Merge(pairs[i].Value, pair.Value)
					pairs[i] = pair
				} else {
					pairs = append(pairs, pair)
				}
			}
			merged = &Node{Position: layer.Position, Kind: Mapping, Pairs: pairs}
		}
	}
	return merged
}

// Encode writes the tree as YAML in which every scalar has its spelling and its type. n holds nothing Tagged.
func (n *Node) Encode() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(n.yaml()), encoder.Close())
	return out.Bytes(), err
}

// oldBooleans are no text to a reader of YAML 1.1, such as helm. The library leaves them bare.
var oldBooleans = []string{"y", "yes", "on", "n", "no", "off"}

// rareBreaks end a line in YAML too.
const rareBreaks = "\u0085\u2028\u2029"

func (n *Node) yaml() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch {
	case n.Kind == List:
		y.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			y.Content = append(y.Content, item.yaml())
		}
	case n.Kind == Mapping:
		y.Kind = yaml.MappingNode
		for _, pair := range n.Pairs {
			key := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: pair.Key}
			if pair.Key == "<<" || slices.Contains(oldBooleans, strings.ToLower(pair.Key)) || strings.ContainsAny(pair.Key, "\n"+rareBreaks) {
				key.Style = yaml.DoubleQuotedStyle
			}
			y.Content = append(y.Content, key, pair.Value.yaml())
		}
	case n.Kind == Null:
		y.Value = "null"
	case strings.Contains(n.Text, "\n") && strings.TrimLeft(n.Text, " \t\n") == n.Text && !strings.ContainsAny(n.Text, rareBreaks):
		// The library writes a block wrong where the text starts with a blank, or has other breaks.
		y.Style = yaml.LiteralStyle
	case !n.Bare:
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}
