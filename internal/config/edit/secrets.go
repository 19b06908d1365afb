package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
)

// WithSecrets is a cloud-config with new secrets. A worker's gets only those that a worker may have.
func WithSecrets(text []byte, secrets domain.FileSecrets) ([]byte, error) {
	comments, body := cutComments(reading.UTF8(text))
	root, err := mappingIn(body)
	if err != nil {
		return nil, fmt.Errorf("the cloud-config cannot be edited: %w", err)
	}
	cluster := valueAt(root, reading.ClusterKey)
	role := valueAt(cluster, "role")
	if role == nil {
		return nil, errors.New("the cloud-config has no cluster.role of its own")
	}
	if strings.EqualFold(reading.Trim(role.Value), string(domain.RoleWorker)) {
		secrets.ControlPlaneSecret, secrets.CA = "", nil
	}
	set(cluster, "cluster_token", string(secrets.Token))
	if secrets.ControlPlaneSecret != "" || secrets.CAHash != "" {
		if err := inSections(cluster, func(sections *yaml.Node) { setSecurity(mappingAt(sections, "security"), secrets) }); err != nil {
			return nil, err
		}
	}
	if rest, generated := bytes.CutPrefix(comments, []byte(Generated)); generated && secrets.CAHash != "" {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
		comments = slices.Concat([]byte(Generated+secrets.CAHash+"\n"), rest)
	}
	body, err = encode(root)
	return slices.Concat(comments, body), err
}

func setSecurity(security *yaml.Node, secrets domain.FileSecrets) {
	set(security, "caHash", secrets.CAHash)
	set(security, "controlPlaneSecret", string(secrets.ControlPlaneSecret))
	if valueAt(security, "ca") != nil && secrets.CA != nil {
		ca := mappingAt(security, "ca")
		set(ca, "certificate", secrets.CA.Certificate)
		set(ca, "key", string(secrets.CA.Key))
	}
}

// inSections changes the mapping of our own sections, whether `config` is one, or is a text that may have kubeadm's documents too.
func inSections(cluster *yaml.Node, change func(*yaml.Node)) error {
	config := valueAt(cluster, "config")
	if config == nil || config.Kind != yaml.ScalarNode || config.Tag == "!!null" {
		change(mappingAt(cluster, "config"))
		return nil
	}
	var documents []*yaml.Node
	var sections *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(config.Value)); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return errors.New("cluster.config is not YAML")
		}
		documents = append(documents, document)
		if root := document.Content[0]; sections == nil && root.Kind == yaml.MappingNode && valueAt(root, "kind") == nil {
			sections = root
		}
	}
	if sections == nil {
		sections = &yaml.Node{Kind: yaml.MappingNode}
		documents = append(documents, sections)
	}
	change(sections)
	text, err := encode(documents...)
	set(cluster, "config", string(text))
	return err
}

// place returns the value under a key, which it adds if need be.
func place(mapping *yaml.Node, key string) *yaml.Node {
	value := valueAt(mapping, key)
	if value == nil {
		value = &yaml.Node{}
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	}
	return value
}

func mappingAt(mapping *yaml.Node, key string) *yaml.Node {
	value := place(mapping, key)
	if value.Kind == yaml.AliasNode {
		return value.Alias
	} else if value.Kind != yaml.MappingNode {
		*value = yaml.Node{Kind: yaml.MappingNode}
	}
	return value
}

// set leaves the key alone if text is empty.
func set(mapping *yaml.Node, key, text string) {
	if text == "" {
		return
	}
	value := place(mapping, key)
	value.Kind, value.Tag, value.Value, value.Alias, value.Style = yaml.ScalarNode, "!!str", text, nil, yaml.DoubleQuotedStyle
	if strings.Contains(text, "\n") {
		value.Style = yaml.LiteralStyle
	}
}
