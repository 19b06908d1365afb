//go:build kubeadmcompat

// Package kubeadm_test holds what this project renders, accepts and refuses
// against the real programs. It starts servers only in a lab node.
package kubeadm_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/catalog"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/shape"
	"kairos-kubeadm/tests/lab/kubebin"
)

var (
	packaged   = []string{"1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"}
	fromSource = []string{"1.35.4", "1.36.3", "1.37.2"}
)

// release is one version's real binaries. kubelet is empty where only kubeadm was built.
type release struct {
	version          domain.Version
	kubeadm, kubelet string
}

func eachRelease(t *testing.T, names []string, test func(*testing.T, release)) {
	t.Helper()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			version, err := domain.ParseVersion(name)
			must(t, err)
			if slices.Contains(fromSource, name) {
				kubeadm, err := kubebin.Kubeadm(t.Context(), name)
				must(t, err)
				test(t, release{version: version, kubeadm: kubeadm})
				return
			}
			dir, err := kubebin.Dir(t.Context(), name)
			must(t, err)
			test(t, release{version, filepath.Join(dir, "kubeadm"), filepath.Join(dir, "kubelet")})
		})
	}
}

// validate runs `kubeadm config validate`.
func (r release) validate(t *testing.T, documents render.Documents) (output string, ok bool) {
	t.Helper()
	text, err := documents.YAML()
	must(t, err)
	file := filepath.Join(t.TempDir(), "kubeadm.yaml")
	must(t, os.WriteFile(file, text, 0o600))
	out, err := exec.CommandContext(t.Context(), r.kubeadm, "config", "validate", "--config", file).CombinedOutput()
	return string(out), err == nil
}

func (r release) render(t *testing.T, c domain.ClusterContext) render.Documents {
	t.Helper()
	documents, err := render.Node(c, r.version)
	must(t, err)
	return documents
}

var roleLine = regexp.MustCompile(`(?m)^  role: .*$`)

// controlPlaneSecret is refused in a worker's file.
var controlPlaneSecret = regexp.MustCompile(`controlPlaneSecret: [\w-]+`)

var shutdownGate = regexp.MustCompile(`(?m)^( +)GracefulNodeShutdown: false$`)

func TestAcceptedCasesPassInEveryRole(t *testing.T) {
	cases, err := filepath.Glob("../cli/testdata/cases/*.yaml")
	must(t, err)
	examples, err := filepath.Glob("../../examples/*.yaml")
	must(t, err)
	eachRelease(t, slices.Concat(packaged, fromSource), func(t *testing.T, r release) {
		checked := 0
		for _, file := range slices.Concat(cases, examples) {
			data, err := os.ReadFile(file)
			must(t, err)
			if strings.Contains(string(data), "# expect: refuse") {
				continue
			}
			if r.version.Minor >= 35 {
				// That kubelet insists that the gates which need this one are off too.
				data = shutdownGate.ReplaceAll(data, []byte("$0\n${1}GracefulNodeShutdownBasedOnPodPriority: false\n${1}WindowsGracefulNodeShutdown: false"))
			}
			for _, role := range []string{"init", "controlplane", "worker", "init that joins"} {
				word, _, joins := strings.Cut(role, " ")
				inRole := roleLine.ReplaceAll(data, []byte("  role: "+word))
				if word == "worker" {
					inRole = controlPlaneSecret.ReplaceAll(inRole, nil)
				}
				result := config.Load(file, inRole, config.Options{Version: r.version})
				if result.Cluster == nil {
					t.Fatalf("%s as %s: %v", file, role, result.Problems)
				}
				if joins {
					*result.Cluster = render.AsControlPlane(*result.Cluster)
				}
				if out, ok := r.validate(t, r.render(t, *result.Cluster)); !ok {
					t.Errorf("%s as %s:\n%s", file, role, out)
				}
				checked++
			}
		}
		if checked == 0 {
			t.Error("found no cases")
		}
		t.Logf("%d renderings", checked)
	})
}

func bareInit(t *testing.T) domain.ClusterContext {
	t.Helper()
	return *load(t, domain.Version{}, domain.Document{}).Cluster
}

func load(t *testing.T, v domain.Version, sections domain.Document) config.Result {
	t.Helper()
	text, err := json.Marshal(sections)
	must(t, err)
	file := fmt.Sprintf("#cloud-config\ncluster: {cluster_token: t, control_plane_host: 192.0.2.1, role: init, config: %s}", text)
	return config.Load("test", []byte(file), config.Options{Version: v})
}

// The checker has its own copy of some of kubeadm's limits. It must draw each line where kubeadm does.
func TestSameVerdictAsKubeadm(t *testing.T) {
	clusters := []string{
		`{"networking": {"serviceSubnet": "10.96.0.0/11"}}`,
		`{"networking": {"serviceSubnet": "10.96.0.0/28"}}`,
		`{"networking": {"serviceSubnet": "10.96.0.0/29"}}`,
		`{"networking": {"serviceSubnet": "fd00:1::/108"}}`,
		`{"networking": {"serviceSubnet": "fd00:1::/64"}}`,
		`{"networking": {"podSubnet": "10.244.0.0/24"}}`,
		`{"networking": {"podSubnet": "10.244.0.0/25"}}`,
		`{"networking": {"podSubnet": "10.244.0.0/25"}, "controllerManager": {"extraArgs": [{"name": "node-cidr-mask-size", "value": "27"}]}}`,
		`{"networking": {"podSubnet": "10.244.0.0/25"}, "controllerManager": {"extraArgs": [{"name": "allocate-node-cidrs", "value": "false"}]}}`,
		`{"networking": {"podSubnet": "10.244.0.0/25"}, "controllerManager": {"extraArgs": [{"name": "node-cidr-mask-size-ipv4", "value": "27"}]}}`,
		`{"networking": {"podSubnet": "fd00::/48"}}`,
		`{"networking": {"podSubnet": "fd00::/47"}}`,
		`{"networking": {"podSubnet": "10.1.0.0/16,10.2.0.0/16"}}`,
		`{"encryptionAlgorithm": "ECDSA-P256"}`,
		`{"encryptionAlgorithm": "ECDSA-P384"}`,
		`{"etcd": {"external": {"endpoints": ["http://192.0.2.5:2379"]}}}`,
		`{"etcd": {"external": {"endpoints": ["http://192.0.2.5:2379"], "caFile": "/ca"}}}`,
		`{"etcd": {"external": {"endpoints": ["https://192.0.2.5:2379"], "certFile": "/crt"}}}`,
	}
	for gate := range strings.FieldsSeq(`ControlPlaneKubeletLocalMode EtcdLearnerMode NodeLocalCRISocket PublicKeysECDSA
		RootlessControlPlane UpgradeAddonsBeforeControlPlane WaitForAllControlPlaneComponents`) {
		clusters = append(clusters, fmt.Sprintf(`{"featureGates": {%q: true}}`, gate))
	}
	eachRelease(t, slices.Concat(packaged, fromSource), func(t *testing.T, r release) {
		for _, text := range clusters {
			c := bareInit(t)
			must(t, json.Unmarshal([]byte(text), &c.Kubeadm.Cluster))
			ours := load(t, r.version, domain.Document{"clusterConfiguration": c.Kubeadm.Cluster})
			if out, ok := r.validate(t, r.render(t, c)); ok != (ours.Cluster != nil) {
				t.Errorf("%s\nwe say: %v\nkubeadm says: %s", text, ours.Problems, out)
			}
		}
	})
}

// withEveryField gives each field of s that the minor is said to have a value that decodes.
func withEveryField(s *shape.Shape, minor int) map[string]any {
	fields := map[string]any{}
	for _, field := range s.Fields {
		if field.Since > minor {
			continue
		}
		switch field.Kind {
		case shape.Object:
			fields[field.Name] = withEveryField(field.Shape, minor)
		case shape.Duration, shape.DurationOrNanoseconds:
			fields[field.Name] = "1s"
		default:
			fields[field.Name] = nil
		}
	}
	return fields
}

var unknownField = regexp.MustCompile(`unknown field \\?"([\w.]+)`)

const decoy = "noSuchField"

// A field must be known to exactly those releases that the checker accepts it for.
func TestFirstMinorOfEachField(t *testing.T) {
	eachRelease(t, slices.Concat(packaged, fromSource), func(t *testing.T, r release) {
		for _, section := range []string{"clusterConfiguration", "kubeletConfiguration", "kubeProxyConfiguration"} {
			s := config.Shape().At("config." + section).Shape
			unknownTo := func(minor int) []string {
				c := bareInit(t)
				c.Kubeadm.KubeProxy = domain.Document{"mode": "iptables"}
				documents := r.render(t, c)
				document := map[string]domain.Document{
					"clusterConfiguration": documents.Cluster, "kubeletConfiguration": documents.Kubelet, "kubeProxyConfiguration": documents.KubeProxy,
				}[section]
				for name, value := range withEveryField(s, minor) {
					if name != "apiVersion" && name != "kind" && name != "kubernetesVersion" {
						document[name] = value
					}
				}
				document.Delete("apiServer", "timeoutForControlPlane") // It is moved, not refused.
				document[decoy] = true
				out, _ := r.validate(t, documents)
				if !strings.Contains(out, decoy) {
					t.Fatalf("%s: kubeadm stopped before it looked for unknown fields:\n%s", section, out)
				}
				var names []string
				for _, match := range unknownField.FindAllStringSubmatch(out, -1) {
					names = append(names, match[1])
				}
				return slices.DeleteFunc(names, func(name string) bool { return name == decoy })
			}
			if names := unknownTo(r.version.Minor); len(names) > 0 {
				t.Errorf("%s: accepted, but unknown to kubeadm: %v", section, names)
			}
			unknown := unknownTo(1000)
			s.Walk("", func(path string, field *shape.Field) {
				covers := func(name string) bool { return strings.HasPrefix(path+".", name+".") }
				if field.Since > r.version.Minor && !slices.ContainsFunc(unknown, covers) {
					t.Errorf("%s.%s: refused, but known to kubeadm", section, path)
				}
			})
		}
	})
}

// The kubelet hides some flags from its help. With --help it only parses its arguments.
func TestKubeletFlags(t *testing.T) {
	eachRelease(t, packaged, func(t *testing.T, r release) {
		for name, entry := range catalog.Kubelet.All(catalog.Flag, r.version.Minor) {
			out, _ := exec.CommandContext(t.Context(), r.kubelet, "--help", "--"+name+"=1").CombinedOutput()
			if strings.Contains(string(out), "unknown flag") == entry.Has {
				t.Errorf("--%s: the table says %+v, and the kubelet disagrees", name, entry)
			}
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
