package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"gopkg.in/yaml.v3"
)

// CloudConfigPath is where a node finds its cloud-config.
const CloudConfigPath = "/oem/90_custom.yaml"

// Settings is what Kubernetes needs to run on a kernel and a disk that it shares with the host.
const Settings = `
initConfiguration:
  nodeRegistration: {ignorePreflightErrors: [SystemVerification]}
joinConfiguration:
  nodeRegistration: {ignorePreflightErrors: [SystemVerification]}
kubeletConfiguration:
  imageGCHighThresholdPercent: 100
  evictionHard: {memory.available: 100Mi, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
kubeProxyConfiguration:
  conntrack: {maxPerCore: 0}
`

// Configure gives the node a cloud-config, with Settings and then each of extra merged into cluster.config.
func (n *Node) Configure(cloudConfig string, extra ...string) error {
	merged, err := WithSettings(cloudConfig, extra...)
	if err != nil {
		return fmt.Errorf("cloud-config of %s: %w", n.Name, err)
	}
	return n.WriteCloudConfig(merged)
}

// WithSettings returns the text that Configure writes.
func WithSettings(cloudConfig string, extra ...string) (string, error) {
	return withSections(cloudConfig, append([]string{Settings}, extra...))
}

// WriteCloudConfig gives the node exactly this text, which a running node sees at once.
func (n *Node) WriteCloudConfig(text string) error {
	path := filepath.Join(n.dir, CloudConfigPath)
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// CloudConfig returns the text that the node has.
func (n *Node) CloudConfig() (string, error) {
	text, err := os.ReadFile(filepath.Join(n.dir, CloudConfigPath))
	return string(text), err
}

type mapping = map[string]any

func withSections(cloudConfig string, sections []string) (string, error) {
	var file mapping
	if err := yaml.Unmarshal([]byte(cloudConfig), &file); err != nil {
		return "", err
	}
	cluster, ok := file["cluster"].(mapping)
	if !ok {
		return "", errors.New("it has no cluster block")
	}
	own, ok := cluster["config"].(string)
	if !ok && cluster["config"] != nil {
		return "", errors.New("the lab merges only into a cluster.config that is a string")
	}
	var err error
	if cluster["config"], err = Sections(append([]string{own}, sections...)...); err != nil {
		return "", err
	}
	text, err := encode(file)
	return "#cloud-config\n" + text, err
}

// Sections merges texts of cluster.config into one.
func Sections(texts ...string) (string, error) {
	var config any
	for _, text := range texts {
		var more mapping
		if err := yaml.Unmarshal([]byte(text), &more); err != nil {
			return "", err
		}
		if more != nil {
			config = merge(config, more)
		}
	}
	return encode(config)
}

// merge joins mappings and lists. For anything else the second value wins.
func merge(first, second any) any {
	switch second := second.(type) {
	case mapping:
		if first, ok := first.(mapping); ok {
			for key, value := range second {
				first[key] = merge(first[key], value)
			}
			return first
		}
	case []any:
		if first, ok := first.([]any); ok {
			return append(first, second...)
		}
	}
	return second
}

func encode(value any) (string, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return out.String(), err
}
