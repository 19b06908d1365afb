//go:build kubeadmcompat

package kubeadm_test

import (
	"context"
	_ "embed" // For the script.
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/tests/lab"
)

var (
	configs    = flag.Int("configs", 300, "how many configs TestDifferential generates")
	firstSeed  = flag.Uint64("seed", 1, "the seed of its first config; each further one has the next")
	kubernetes = flag.String("kubernetes", "1.34.3", "the release that it starts, 1.31 or later")
)

//go:embed testdata/start.sh
var startScript string

// How long the programs get. A refused config that has not died by then has a probe that never passes.
const (
	refusedSeconds  = 25
	acceptedSeconds = 120
)

// TestDifferential starts the real kubelet and control plane on generated configs. None that we accept without
// a warning may fail, and none that we refuse may start. -seed N -configs 1 repeats one.
func TestDifferential(t *testing.T) {
	version, err := domain.ParseVersion(*kubernetes)
	must(t, err)
	n := bareNode(t)
	load := func(s *sample) config.Result {
		return config.Load("generated", s.cloudConfig(t), config.Options{Version: version})
	}
	tally := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*configs); seed++ {
		s := generated(seed, version.Minor, func(s *sample) bool {
			result := load(s)
			return len(result.Problems)+len(result.Warnings) == 0
		})
		result := load(s)
		verdict, limit := "accepted", acceptedSeconds
		if result.Cluster == nil {
			verdict, limit = "refused", refusedSeconds
		} else if len(result.Warnings) > 0 {
			verdict, limit = "warned of", refusedSeconds
		}
		failure := start(t, n, s, s.documents(t, result, version), limit)
		outcome := verdict + map[bool]string{true: " and started", false: " and failed"}[failure == ""]
		tally[outcome]++
		t.Logf("seed %d: %s: %s", seed, outcome, strings.Join(s.told, "; "))
		if outcome == "accepted and failed" || outcome == "refused and started" {
			t.Errorf("seed %d was %s:\n%s\nwe say: %v\nthe node says: %s", seed, outcome, s.cloudConfig(t), result.Problems, failure)
		}
	}
	t.Log(tally)
	if *configs >= 50 && min(tally["accepted and started"], tally["refused and failed"]) < *configs/5 {
		t.Error("the configs are too one-sided to show much")
	}
}

// bareNode has the benchmark's plain units, and not the product, which would not start what it refuses.
func bareNode(t *testing.T) *lab.Node {
	l, err := lab.Start(t.Context(), lab.Test, t.Logf)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	n, err := l.AddNode("cp1", lab.Image{Kubernetes: *kubernetes, Bare: true, Files: os.DirFS("../bench/baseline")})
	must(t, err)
	must(t, l.PowerOn(t.Context(), n))
	_, err = script(t.Context(), n, "", "prepare")
	must(t, err)
	return n
}

func script(ctx context.Context, n *lab.Node, input string, args ...string) (string, error) {
	return n.RunWithInput(ctx, input, append([]string{"sh", "-ec", startScript, "sh"}, args...)...)
}

// start returns why the programs did not all come up, or "".
func start(t *testing.T, n *lab.Node, s *sample, documents []byte, seconds int) string {
	t.Helper()
	_, err := script(t.Context(), n, "", "clear")
	must(t, err)
	for name, content := range s.patches {
		_, err := script(t.Context(), n, content, "patch", name)
		must(t, err)
	}
	manifests, err := script(t.Context(), n, string(documents), "start")
	if err != nil {
		return "kubeadm: " + err.Error()
	}
	args := []string{"await", strconv.Itoa(seconds)}
	for text := range strings.SplitSeq(manifests, "---\n") {
		var pod corev1.Pod
		if must(t, yaml.Unmarshal([]byte(text), &pod)); len(pod.Spec.Containers) > 0 {
			args = append(args, probeOf(pod.Spec.Containers[0]))
		}
	}
	failure, err := script(t.Context(), n, "", args...)
	must(t, err)
	return failure
}

// probeOf is the URL without whose answer the kubelet kills a container.
func probeOf(c corev1.Container) string {
	get := c.StartupProbe.HTTPGet
	port := get.Port.String()
	for _, named := range c.Ports {
		if named.Name == port {
			port = fmt.Sprint(named.ContainerPort)
		}
	}
	return (&url.URL{Scheme: strings.ToLower(string(get.Scheme)), Host: get.Host + ":" + port}).String() + get.Path
}

func (s *sample) cloudConfig(t *testing.T) []byte {
	var files []map[string]string
	for name, content := range s.patches {
		files = append(files, map[string]string{"path": patchDir + "/" + name, "content": content})
	}
	text, err := yaml.Marshal(map[string]any{
		"stages":  map[string]any{"initramfs": []any{map[string]any{"files": files}}},
		"cluster": map[string]any{"role": "init", "cluster_token": "differential", "control_plane_host": nodeAddress, "config": s.sections},
	})
	must(t, err)
	return append([]byte("#cloud-config\n"), text...)
}

// documents are what a node would use. For a refused config they are made from its sections as they stand.
func (s *sample) documents(t *testing.T, result config.Result, version domain.Version) []byte {
	c := result.Cluster
	if c == nil {
		c = &domain.ClusterContext{Role: domain.RoleInit, Token: "differential", Endpoint: domain.Endpoint{Host: nodeAddress, Port: domain.DefaultAPIPort}}
		text, err := json.Marshal(map[string]any{
			"cluster": s.sections["clusterConfiguration"], "init": s.sections["initConfiguration"], "kubelet": s.sections["kubeletConfiguration"],
		})
		must(t, err)
		must(t, json.Unmarshal(text, &c.Kubeadm))
	}
	documents, err := render.Node(*c, version)
	must(t, err)
	text, err := documents.YAML()
	must(t, err)
	return text
}
