package edit_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/edit"
)

const (
	block     = "cluster:\n  role: controlplane\n  cluster_token: the-former-token-of-the-cluster\n  control_plane_host: 192.0.2.1\n"
	generated = edit.Generated + "sha256:old\nhostname: cp1\n" + block
)

func replaced(t *testing.T, own, next string) string {
	t.Helper()
	text, err := edit.Replaced([]byte(own), []byte(next))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestReplacedKeepsOnlyWhatTheInstallerHasAdded(t *testing.T) {
	installed := "\ufeff#cloud-config\r\n# Sources:\r\nhostname: old\r\nusers:\r\n  - name: kairos\r\ninstall: {auto: true}\r\n" + block
	first := replaced(t, installed, generated+"stages: {boot: []}\n")
	for _, tt := range []struct{ name, own, next, want string }{
		{"the first file", installed, generated, "hostname (changed)"},
		{"a key that the cluster file no longer has", first, generated, "stages.boot (removed)"},
		{"a kept key that the cluster file now has", first, generated + "stages: {boot: []}\ninstall: {auto: false}\n", "install.auto (changed)"},
		{"the same again", first, generated + "stages: {boot: []}\n", ""},
	} {
		got := strings.Join(edit.Differences([]byte(tt.own), []byte(replaced(t, tt.own, tt.next))), ", ")
		if got != tt.want {
			t.Errorf("%s changes %q, want %q", tt.name, got, tt.want)
		}
	}
	if again := replaced(t, first, generated+"stages: {boot: []}\n"); again != first {
		t.Errorf("the same file gives another text:\n%s\nwant\n%s", again, first)
	}
	if got := replaced(t, "#cloud-config\ncluster: [", generated); got != generated {
		t.Errorf("a broken file is replaced by\n%s", got)
	}
}

func TestHasCluster(t *testing.T) {
	for text, want := range map[string]bool{block: true, "users: []": false, "": false, "cluster:\n role: [": true, "stages: {cluster: 1}": false, "- cluster": false} {
		if edit.HasCluster([]byte(text)) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

func freshSecrets(t testing.TB) domain.FileSecrets {
	ca, err := pki.NewCA(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return domain.FileSecrets{
		Token: "0123456789012345678901234567890123456789", ControlPlaneSecret: "the-next-secret-of-the-control-planes",
		CA: &domain.CA{Certificate: string(ca.Cert), Key: domain.Token(ca.Key)}, CAHash: pki.Pins(ca.Cert)[0],
	}
}

// Each is a way in which people write `config`.
var configs = []string{
	"", "  config:\n", "  config: \"\"\n",
	"  config: |\n    # Mine.\n    upgrade: {drainTimeout: 1m}\n",
	"  config:\n    upgrade: {drainTimeout: 1m}\n    security: {controlPlaneSecret: the-former-secret-of-theirs}\n",
	"  config: |\n    Security:\n",
	"  config: |\n    apiVersion: kubelet.config.k8s.io/v1beta1\n    kind: KubeletConfiguration\n    maxPods: 40\n",
	"  config: |\n    apiVersion: kubelet.config.k8s.io/v1beta1\n    kind: KubeletConfiguration\n    maxPods: 40\n    ---\n    upgrade: {drainTimeout: 1m}\n",
	"  config: |\n    node:\n      staticPods:\n        web: |\n          apiVersion: v1\n          kind: Pod\n          metadata: {name: web}\n          spec: {containers: [{name: web, image: web}]}\n",
}

func load(text []byte) *domain.ClusterContext {
	return config.Load("node.yaml", text, config.Options{}).Cluster
}

// checkOnlySecretsChange is for any file that a node would take.
func checkOnlySecretsChange(t *testing.T, text string, secrets domain.FileSecrets) {
	want := load([]byte(text))
	edited, err := edit.WithSecrets([]byte(text), secrets)
	got := load(edited)
	if want == nil || err != nil || got == nil {
		// The node checks the outcome, and would store nothing.
		return
	}
	want.Token, want.Security.CAHashes = secrets.Token, got.Security.CAHashes
	if want.Role != domain.RoleWorker {
		want.Security.ControlPlaneSecret = secrets.ControlPlaneSecret
	}
	if want.Security.CA != nil {
		want.Security.CA = got.Security.CA
	}
	if !reflect.DeepEqual(got, want) || got.Security.CAHashes[0] != secrets.CAHash {
		t.Errorf("%s\nhas become\n%s", text, edited)
	}
}

func TestWithSecrets(t *testing.T) {
	secrets := freshSecrets(t)
	for _, own := range configs {
		for _, text := range []string{generated + own, strings.ReplaceAll("\ufeff#cloud-config\n"+block+own, "\n", "\r\n")} {
			edited, err := edit.WithSecrets([]byte(text), secrets)
			if err != nil || load([]byte(text)) == nil || load(edited) == nil || strings.Contains(string(edited), "former") || strings.Contains(string(edited), "sha256:old") {
				t.Fatalf("%v:\n%s\nhas become\n%s", err, text, edited)
			}
			checkOnlySecretsChange(t, text, secrets)
			if again, _ := edit.WithSecrets(edited, secrets); string(again) != string(edited) {
				t.Errorf("a second edit changes\n%s\nto\n%s", edited, again)
			}
		}
	}
}

func TestAWorkerGetsNoSecretOfTheControlPlanes(t *testing.T) {
	secrets := freshSecrets(t)
	edited, err := edit.WithSecrets([]byte(strings.Replace(generated, "controlplane", "Worker", 1)), secrets)
	if text := string(edited); err != nil || strings.Contains(text, string(secrets.ControlPlaneSecret)) || strings.Contains(text, "PRIVATE") || !strings.Contains(text, string(secrets.Token)) {
		t.Errorf("%v:\n%s", err, text)
	}
}

func FuzzEdit(f *testing.F) {
	for _, own := range configs {
		f.Add(generated + own)
	}
	secrets := freshSecrets(f)
	f.Fuzz(func(t *testing.T, text string) {
		checkOnlySecretsChange(t, text, secrets)
		if next, err := edit.Replaced([]byte(text), []byte(generated)); err == nil && !strings.HasPrefix(string(next), generated) {
			t.Errorf("the new file is not kept whole:\n%s", next)
		}
	})
}
