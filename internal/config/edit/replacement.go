package edit

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"kairos-kubeadm/internal/config/reading"
)

// Successor is how a machine's cloud-config differs for the one that takes its place.
type Successor struct {
	Name string
	// NeverFound is for the init machine's.
	NeverFound bool
	// Ranges, unless nil, become node.ranges, and the machine's own name leaves node.hosts.
	Ranges []netip.Prefix
}

// ForSuccessor is a cloud-config with those differences.
func ForSuccessor(text []byte, s Successor) ([]byte, error) {
	if !s.NeverFound && s.Ranges == nil {
		return text, nil
	}
	comments, body := cutComments(reading.UTF8(text))
	root, err := mappingIn(body)
	if err == nil {
		err = inSections(mappingAt(root, reading.ClusterKey), s.change)
	}
	if err != nil {
		return nil, fmt.Errorf("the cloud-config cannot be edited: %w", err)
	}
	body, err = encode(root)
	return slices.Concat(comments, body), err
}

func (s Successor) change(sections *yaml.Node) {
	if s.NeverFound {
		set(sections, "bootstrap", "never")
	}
	if s.Ranges == nil {
		return
	}
	node := mappingAt(sections, "node")
	ranges := place(node, "ranges")
	*ranges = yaml.Node{Kind: yaml.SequenceNode}
	for _, prefix := range s.Ranges {
		ranges.Content = append(ranges.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: prefix.String()})
	}
	if hosts := valueAt(node, "hosts"); hosts != nil {
		var others []*yaml.Node
		for pair := range slices.Chunk(hosts.Content, 2) {
			if !strings.EqualFold(pair[0].Value, s.Name) {
				others = append(others, pair...)
			}
		}
		hosts.Content = others
	}
}
