// Package yamltree reads YAML into a plain tree in which every node knows its
// place. Aliases and merge keys are resolved, and scalars keep their spelling.
// Time and memory are linear in the input, and no error repeats any of it.
package yamltree

import (
	"bytes"
	"errors"
	"io"

	"gopkg.in/yaml.v3"
)

const (
	maxDepth = 100
	// Aliases may add aliasAllowance plus the input's own size, where a node
	// counts as nodeCost bytes on top of its text.
	aliasAllowance = 1 << 20
	nodeCost       = 16
)

// Position is a place in a file. Line is 0 where it is not known.
type Position struct {
	File string
	Line int
}

// Kind is the form of a Node.
type Kind uint8

// The kinds. Tagged is a value with a tag, such as !vault, that nothing here can resolve.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
	Tagged
)

// Node is one value.
type Node struct {
	Position
	Kind Kind
	// Bare marks a scalar with no quotes or tag, whose type YAML guesses.
	Bare bool
	// Literal marks a `|` block: its lines are the file's lines after Position.
	Literal bool
	// Text is a scalar as it was written.
	Text string
	// Tag is that of a Tagged value, such as !vault, and Argument the scalar after it.
	Tag, Argument string
	Items         []*Node
	// Pairs has each key once. Repeats has the later uses of a key.
	Pairs, Repeats []Pair
}

// Pair is a key, its place and its value.
type Pair struct {
	Position
	Key   string
	Value *Node
}

// Get returns the value under key, or nil. n may be nil.
func (n *Node) Get(key string) *Node {
	if n != nil {
		for _, pair := range n.Pairs {
			if pair.Key == key {
				return pair.Value
			}
		}
	}
	return nil
}

// Error says why a text cannot be read.
type Error struct {
	Position
	Message, Fix string
}

// Parse reads every document of a file.
func Parse(file string, data []byte) ([]*Node, *Error) {
	return parse(data, func(line int) Position { return Position{file, line} })
}

// ParseText reads the documents that a scalar holds, with their places in the scalar's own file. nil holds none.
func (n *Node) ParseText() ([]*Node, *Error) {
	if n == nil {
		return nil, nil
	}
	return parse([]byte(n.Text), func(line int) Position {
		if n.Literal && n.Line > 0 {
			return Position{n.File, n.Line + line}
		}
		return n.Position
	})
}

func parse(data []byte, place func(line int) Position) ([]*Node, *Error) {
	b := builder{place: place, allowance: aliasAllowance + len(data)}
	var documents []*Node
	err := eachDocument(data, func(root *yaml.Node) {
		documents = append(documents, b.node(root, 0, nil))
	})
	if err != nil {
		line, message, fix := explain(data, err)
		return nil, &Error{place(line), message, fix}
	}
	if b.err != nil {
		return nil, b.err
	}
	return documents, nil
}

// eachDocument stops at yaml.Node: decoding any further compares every key with every other.
func eachDocument(data []byte, visit func(root *yaml.Node)) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, root := range document.Content {
			visit(root)
		}
	}
}

type builder struct {
	place     func(line int) Position
	allowance int
	err       *Error
}

func (b *builder) fail(at *yaml.Node, message, fix string) {
	if b.err == nil {
		b.err = &Error{b.place(at.Line), message, fix}
	}
}

// node converts y, which was reached through the alias via, if that is not nil.
func (b *builder) node(y *yaml.Node, depth int, via *yaml.Node) *Node {
	if via != nil {
		if b.allowance -= nodeCost + len(y.Value); b.allowance < 0 {
			b.fail(via, "aliases expand to far more than the file holds", "use fewer aliases within aliases")
		}
	}
	if depth > maxDepth {
		b.fail(y, "values are nested too deeply", "remove the nesting, or the alias that refers to itself")
	}
	n := &Node{Position: b.place(y.Line)}
	if b.err != nil {
		return n
	}
	switch {
	case y.Kind == yaml.AliasNode:
		if via == nil {
			via = y
		}
		return b.node(y.Alias, depth+1, via)
	case y.Style&yaml.TaggedStyle != 0 && !isCoreTag(y.Tag):
		n.Kind, n.Tag, n.Argument = Tagged, y.Tag, y.Value
	case y.Kind == yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			n.Items = append(n.Items, b.node(item, depth+1, via))
		}
	case y.Kind == yaml.MappingNode:
		n.Kind = Mapping
		b.pairs(n, y, depth, via)
	case y.Tag != "!!null":
		n.Kind, n.Text = Scalar, y.Value
		n.Bare, n.Literal = y.Style == 0, y.Style&yaml.LiteralStyle != 0
	}
	return n
}

func isCoreTag(tag string) bool {
	switch tag {
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!merge", "!!timestamp":
		return true
	}
	return false
}

// pairs fills n from y. A mapping's own keys win over merged ones, and earlier merges over later.
func (b *builder) pairs(n *Node, y *yaml.Node, depth int, via *yaml.Node) {
	seen := make(map[string]bool, len(y.Content)/2)
	var merged []*Node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, value := b.node(y.Content[i], depth+1, via), b.node(y.Content[i+1], depth+1, via)
		pair := Pair{key.Position, key.Text, value}
		switch {
		case key.Kind == List || key.Kind == Mapping:
			b.fail(y.Content[i], "a key is itself a list or a mapping", "fill in any {{ placeholder }}, or put the value in quotes")
		case seen[pair.Key]:
			n.Repeats = append(n.Repeats, pair)
		case y.Content[i].Tag != "!!merge":
			n.Pairs = append(n.Pairs, pair)
		case value.Kind == List:
			merged = value.Items
		default:
			merged = []*Node{value}
		}
		seen[pair.Key] = true
	}
	for _, source := range merged {
		if source.Kind != Mapping {
			b.fail(y, "<< merges something that is not a mapping", "write <<: *name, where &name marks a mapping")
		}
		n.Repeats = append(n.Repeats, source.Repeats...)
		for _, pair := range source.Pairs {
			if !seen[pair.Key] {
				seen[pair.Key] = true
				n.Pairs = append(n.Pairs, pair)
			}
		}
	}
}
