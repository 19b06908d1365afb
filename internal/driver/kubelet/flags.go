// Package kubelet decides which kubelet a node runs, and with which flags.
package kubelet

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

// Flag is one command-line flag, without its dashes.
type Flag struct{ Name, Value string }

func (f Flag) String() string { return "--" + f.Name + "=" + f.Value }

var flagStart = regexp.MustCompile(`(^|\s+)--?([a-z][a-z0-9_-]*)`)

// ParseFlags splits a line of flags. A value may hold spaces, which systemd would have split at.
func ParseFlags(line string) []Flag {
	line = strings.TrimSpace(line)
	starts := flagStart.FindAllStringSubmatchIndex(line, -1)
	flags := make([]Flag, len(starts))
	for i, start := range starts {
		end := len(line)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		flags[i] = Flag{Name: line[start[4]:start[5]], Value: "true"}
		if rest := line[start[5]:end]; rest != "" {
			flags[i].Value = rest[1:]
		}
	}
	return flags
}

// ReadFlags reads kubeadm-flags.env, which kubeadm writes with quotes and provider-kubeadm without.
func ReadFlags(disk machine.Disk, path string) ([]Flag, error) {
	data, err := disk.ReadOptional(path)
	for line := range strings.Lines(string(data)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), "KUBELET_KUBEADM_ARGS="); found {
			unquoted, err := strconv.Unquote(value)
			if err != nil && strings.HasPrefix(value, `"`) {
				unquoted = strings.TrimSuffix(value[1:], `"`)
			} else if err != nil {
				unquoted = value
			}
			return ParseFlags(unquoted), nil
		}
	}
	return nil, err
}

// WriteFlags replaces kubeadm-flags.env.
func WriteFlags(disk machine.Disk, path string, flags []Flag) error {
	texts := make([]string, len(flags))
	for i, flag := range flags {
		texts[i] = flag.String()
	}
	return disk.Write(path, fmt.Appendf(nil, "KUBELET_KUBEADM_ARGS=%q\n", strings.Join(texts, " ")), 0o644)
}

// GateFlags are the featureGates of a component's configuration, as flags.
func GateFlags(config domain.Document) (flags []Flag) {
	gates, _ := config.Get("featureGates").(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		flags = append(flags, Flag{Name: "feature-gates", Value: fmt.Sprintf("%s=%v", name, gates[name])})
	}
	return flags
}
