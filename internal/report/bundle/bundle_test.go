package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/atomicfile"
)

// garden hands out secrets that have no telling shape, and remembers them.
type garden struct {
	t       *testing.T
	root    paths.Root
	secrets []string
}

func (g *garden) plant(name string) string {
	g.secrets = append(g.secrets, "hush-"+name+"-7")
	return "hush-" + name + "-7"
}

// sow plants a secret for each <name> in text.
func (g *garden) sow(text, generation string) string {
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == '<' || r == '>' })
	for i := 1; i < len(parts); i += 2 {
		parts[i] = g.plant(generation + parts[i])
	}
	return strings.Join(parts, "")
}

func (g *garden) key() string {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, _ := x509.MarshalECPrivateKey(key)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
	lines := strings.Split(strings.TrimSpace(text), "\n")
	g.secrets = append(g.secrets, lines[1:len(lines)-1]...)
	return text
}

func (g *garden) write(path, text string) {
	if err := atomicfile.Write(g.root.Join(path), []byte(text), 0o600); err != nil {
		g.t.Fatal(err)
	}
}

// fill plants a secret in every field of the type Token, so that a new one is tested without being named here.
func (g *garden) fill(v reflect.Value, name string) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[domain.Token]() && strings.HasSuffix(name, "Key") && !strings.HasSuffix(name, "AccessKey"):
		v.SetString(g.key())
	case v.Type() == reflect.TypeFor[domain.Token]():
		v.SetString(g.plant(name))
	case v.Kind() == reflect.Pointer && v.Type().Elem().Kind() == reflect.Struct:
		v.Set(reflect.New(v.Type().Elem()))
		g.fill(v.Elem(), name)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			g.fill(v.Field(i), name+"-"+v.Type().Field(i).Name)
		}
	}
}

const otherSecrets = `{
  "env": {"HTTPS_PROXY": "http://me:<proxy>@proxy.example.com:3128", "ANYTHING": "<env>"},
  "registries": {"registry.example.com": {"username": "edge", "password": "<registry>"}},
  "node": {"staticPods": {"beacon": "kind: Pod\nmetadata: {namespace: kube-system}\nspec:\n containers:\n - env: [{name: DSN, value: <pod-env>}]\n   args: [--password, <pod-arg>, --api-key=<pod-flag>]"}},
  "addons": {"manifests": {"shop": "kind: Namespace\n---\nkind: Secret\nmetadata: {namespace: kube-system}\nstringData: {till: <addon>}"}},
  "kubeadm": {
    "join": {"discovery": {"tlsBootstrapToken": "<join>"}},
    "kubelet": {"staticPodURLHeader": {"X-Auth": ["<header>"]}},
    "cluster": {"apiServer": {"extraArgs": [{"name": "oidc-client-secret", "value": "<flag>"}], "extraEnvs": [{"name": "A", "value": "<api-env>"}]}}
  }
}`

func (g *garden) config(generation string) *domain.ClusterContext {
	var c domain.ClusterContext
	g.fill(reflect.ValueOf(&c).Elem(), generation)
	decoder := json.NewDecoder(strings.NewReader(g.sow(otherSecrets, generation)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&c); err != nil {
		g.t.Fatal(err)
	}
	g.secrets = append(g.secrets, c.Token.BootstrapToken()[7:], c.Token.CertificateKey()[:16], c.CertificateKey()[:16])
	return &c
}

func unpack(t *testing.T, n Node) map[string]string {
	t.Helper()
	var archive bytes.Buffer
	if err := Write(t.Context(), &archive, "top", n); err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(&archive)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		} else if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(entries)
		files[strings.TrimPrefix(header.Name, "top/")] = string(data)
		if strings.HasSuffix(header.Name, ".json") && !json.Valid(data) {
			t.Errorf("%s is not JSON", header.Name)
		}
	}
}

const etcdLogs = paths.PodLogs + "/kube-system_etcd-cp1_1/etcd/"

func TestNoSecretGetsIn(t *testing.T) {
	g := &garden{t: t, root: paths.Root(t.TempDir())}
	n := Node{Root: g.root, Handed: domain.Desired{Cluster: g.config("handed")}, OnDisk: domain.Desired{Cluster: g.config("disk")}}
	n.Facts.State = state.Node{
		Member: &state.Member{Cluster: g.config("good")}, Intent: &state.Intent{Cluster: *g.config("intent")}, Restore: &state.Restore{Config: *g.config("restore")},
	}
	n.Facts.Cluster.Live.Cluster = domain.Document{"etcd": map[string]any{"extraEnvs": []any{map[string]any{"name": "A", "value": g.plant("live")}}}}
	n.Facts.StateError = "damaged"
	g.write(paths.State, g.sow(`{"member": {"cluster": {"token": "<damaged-state>", "ro`, ""))
	g.write(paths.OEM+"/bad.yaml", g.sow("#cloud-config\nusers: [{passwd: '<user>'}\ncluster:\n\tcluster_token: <bad>\n  env: {http_proxy: 'http://me:<bad-proxy>@p'}", ""))
	g.write(paths.OEM+"/typo.yaml", g.sow("cluster:\n  konfig: |\n    hub:\n      token:\n        <typo>\n", ""))
	g.write(domain.EncryptionConfig, g.sow(`providers: [{secretbox: {keys: [{name: a, secret: "<encryption>"}]}}]`, ""))
	g.write(paths.PKI+"/etcd/ca.key", g.key())
	g.write(paths.KubeletClientCert, g.key())
	g.write(paths.AdminKubeconfig, "users:\n- user:\n    client-key-data: "+base64.StdEncoding.EncodeToString([]byte(g.key())))

	// The derived keys are planted by their start, and logged whole.
	logged := slices.Clone(g.secrets)
	for _, c := range append(configsIn(new(n.Facts.State)), n.Handed.Cluster, n.OnDisk.Cluster) {
		for _, key := range []string{c.Token.CertificateKey(), c.CertificateKey()} {
			logged[slices.Index(logged, key[:16])] = key
		}
	}
	log := "kube-system is harmless\n" + strings.Join(logged, " said\n") + "\n" + g.key()
	g.write(etcdLogs+"0.log", log)
	g.write(etcdLogs+"1.log", "T stderr P "+logged[0][:6]+"\nT stderr F "+logged[0][6:]+"\n")
	g.write(etcdLogs+"2.log", logged[0]+strings.Repeat("\n", podLogBytes-len(logged[0])+2))
	n.Run = func(context.Context, string, ...string) (string, error) { return log, errors.New(log) }
	n.Status.LastError, n.Facts.Cluster.APIError, n.Handed.Warnings = log, log, []string{log}
	n.Cluster = &publish.Overview{Nodes: []publish.Row{{Decision: api.Decision{Message: log}}}}
	// The node cannot know this one, so it is in none of the logs.
	n.Status.GitOps = &api.GitOpsSummary{Error: "unexpected value " + g.plant("repository")}

	files := unpack(t, n)
	for name, text := range files {
		for _, secret := range g.secrets {
			if strings.Contains(text, secret[2:]) {
				t.Errorf("%s holds %s", name, secret)
			}
		}
	}
	for _, name := range []string{"status.json", "facts.json", "cluster.json", "config/handed.json", "journals/kubelet.log", "pods/etcd-cp1_1/0.log", "versions.txt", "missing.txt"} {
		if !strings.Contains(files[name], "kube-system is harmless") {
			t.Errorf("%s lacks what is not secret", name)
		}
	}
	if got := files["pods/etcd-cp1_1/1.log"]; got != "T stderr P REDACTED\n" {
		t.Errorf("a secret on two lines became %q", got)
	}
	if n.Facts.State.Member.Cluster.Token != "hush-good-Token-7" {
		t.Error("the caller's facts were changed")
	}
}

func TestAMachineWhereNothingWorksGetsABundle(t *testing.T) {
	files := unpack(t, Node{
		Root: paths.Root(t.TempDir()), OnDisk: domain.Desired{Problems: []string{"/oem/a.yaml:4: a mistake"}}, Missing: []string{"cluster.json: refused"},
		Run: func(_ context.Context, name string, _ ...string) (string, error) { return "", errors.New("no " + name) },
	})
	want := []string{"config/handed.json", "config/on-disk.json", "doctor.json", "facts.json", "machine.txt", "missing.txt", "network.txt", "status.json", "versions.txt"}
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	for name, says := range map[string]string{"config/on-disk.json": "a.yaml:4", "versions.txt": "no kubeadm", "missing.txt": "cluster.json: refused\njournals/kairos-kubeadm.log: no journalctl"} {
		if !strings.Contains(files[name], says) {
			t.Errorf("%s is %s", name, files[name])
		}
	}
}
