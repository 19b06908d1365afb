package edit

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"kairos-kubeadm/internal/config/reading"
)

// Generated starts every cloud-config that `generate` makes. With the CA's hash after it, it tells later runs whose file it is.
const Generated = "#cloud-config\n# Made by `kairos-kubeadm generate`, which overwrites any edit. It holds secrets.\n# Cluster CA: "

// keptMark heads what Replaced has kept.
const keptMark = "# Kept from the file that this machine was installed with:\n"

// HasCluster reports whether a file has a `cluster:` block, or may have had before it was broken.
func HasCluster(text []byte) bool {
	root, err := mappingIn(text)
	if err != nil {
		return bytes.Contains(append([]byte("\n"), text...), []byte("\n"+reading.ClusterKey+":"))
	}
	return valueAt(root, reading.ClusterKey) != nil
}

// Replaced is next, with the top-level keys that only the machine's own file has. Kairos's installer merges all that is
// on its medium into one file, so those may be the users or the network, of which no cluster file knows.
func Replaced(own, next []byte) ([]byte, error) {
	if own = reading.UTF8(own); bytes.HasPrefix(own, []byte(Generated)) {
		_, own, _ = bytes.Cut(own, []byte(keptMark))
	}
	fresh, err := mappingIn(next)
	if err != nil {
		// The checks say where.
		return next, nil //nolint:nilerr // As above.
	}
	_, body := cutComments(own)
	former, err := mappingIn(body)
	if err != nil {
		// It is why a new file is sent.
		return next, nil //nolint:nilerr // As above.
	}
	kept := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(former.Content, 2) {
		if valueAt(fresh, pair[0].Value) == nil {
			kept.Content = append(kept.Content, pair...)
		}
	}
	if len(kept.Content) == 0 {
		return next, nil
	}
	tail, err := encode(kept)
	return slices.Concat(bytes.TrimRight(next, "\n"), []byte("\n"+keptMark), tail), err
}

// cutComments parts the comments at the top, where Kairos looks for its header, from the rest.
func cutComments(text []byte) (comments, rest []byte) {
	for line := range bytes.Lines(text) {
		if line[0] != '#' {
			break
		}
		comments = append(comments, line...)
	}
	return comments, text[len(comments):]
}

// mappingIn takes an empty text for an empty mapping.
func mappingIn(text []byte) (*yaml.Node, error) {
	var document yaml.Node
	switch err := yaml.Unmarshal(reading.UTF8(text), &document); {
	case err != nil:
		// The library's words may quote a secret.
		return nil, errors.New("it is not YAML")
	case len(document.Content) == 0:
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	case document.Content[0].Kind != yaml.MappingNode:
		return nil, errors.New("it is not a mapping")
	}
	return document.Content[0], nil
}

// valueAt ignores the key's letter case, as the checks do.
func valueAt(mapping *yaml.Node, key string) *yaml.Node {
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if strings.EqualFold(pair[0].Value, key) {
				return pair[1]
			}
		}
	}
	return nil
}

func encode(documents ...*yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}
