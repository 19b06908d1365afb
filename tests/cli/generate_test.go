package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
)

// generateFrom returns a directory with the cloud-configs, and the secrets file.
func generateFrom(t *testing.T, stdin string, args ...string) (dir, secrets string) {
	t.Helper()
	dir, secrets = t.TempDir(), filepath.Join(t.TempDir(), "secrets.yaml")
	if code, _, stderr := run(stdin, append([]string{"generate", "--kubernetes-version", "1.34.3", "--dir", dir, "--secrets", secrets}, args...)...); code != 0 {
		t.Fatalf("exit code %d\n%s", code, stderr)
	}
	return dir, secrets
}

func TestGeneratedExamplesAreValidAndPrivate(t *testing.T) {
	for _, example := range glob(t, repository+"examples/generate/*") {
		dir, secrets := generateFrom(t, "", example)
		files := glob(t, dir+"/*")
		if code, _, stderr := run("", append([]string{"validate", "--kubernetes-version", "1.34.3"}, files...)...); code != 0 || stderr != "" {
			t.Errorf("%s: exit code %d\n%s", example, code, stderr)
		}
		for _, file := range append(files, secrets) {
			if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("%s: %v, %v", file, info.Mode(), err)
			}
		}
	}
}

const layeredCluster = `
machines:
  - {name: cp1, role: controlplane, address: 192.0.2.11}
  - name: "1e3"
    role: worker
    address: 192.0.2.21
    config: {node: {labels: {tier: "1.10"}}}
    cloudConfig: {install: {device: /dev/vdb}}
config:
  node: {labels: {site: harbour, tier: none}}
  backup: {keep: 3}
workers:
  config: {kubeletConfiguration: {maxPods: 20}}
cloudConfig:
  install: {auto: true, device: /dev/vda}
  stages:
    boot:
      - files:
          - permissions: 0644
            content: |
              line: one # kept
                indented
  cluster:
    env: {HTTPS_PROXY: "http://proxy.example.com:3128"}
`

var randomPart = regexp.MustCompile(`[0-9a-f]{64}`)

func TestGeneratedFileLayersTheSettings(t *testing.T) {
	dir, _ := generateFrom(t, layeredCluster, "-")
	got := randomPart.ReplaceAllString(read(t, dir+"/1e3.yaml"), "RANDOM")
	if want := read(t, "testdata/generated-worker.yaml"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestKubeconfigHasTheCertificateAskedFor(t *testing.T) {
	_, secrets := generateFrom(t, layeredCluster, "-")
	for args, want := range map[string]string{
		"":                    "admin [kubeadm:cluster-admins] 8h0m0s",
		"--user ci --ttl 10m": "ci [] 10m0s",
		"--user auditor --group a,b --group viewers": "auditor [a,b viewers] 8h0m0s",
	} {
		_, stdout, stderr := run("", append([]string{"kubeconfig", "--secrets", secrets}, strings.Fields(args)...)...)
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(stdout))
		if err != nil {
			t.Fatal(err, stderr)
		}
		pair, err := tls.X509KeyPair(config.CertData, config.KeyData)
		if err != nil {
			t.Fatal(err)
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(config.CAData)
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
			t.Error(err)
		}
		subject, lasts := pair.Leaf.Subject, time.Until(pair.Leaf.NotAfter).Round(10*time.Minute)
		if got := fmt.Sprint(subject.CommonName, " ", slices.Sorted(slices.Values(subject.Organization)), " ", lasts); got != want {
			t.Errorf("%q: got %s, want %s", args, got, want)
		}
	}
}

func TestMergeWritesThroughALink(t *testing.T) {
	_, secrets := generateFrom(t, layeredCluster, "-")
	target, link := filepath.Join(t.TempDir(), "config"), filepath.Join(t.TempDir(), "link")
	if os.WriteFile(target, nil, 0o644) != nil || os.Symlink(target, link) != nil {
		t.Fatal("cannot make the link")
	}
	_, _, stderr := run("", "kubeconfig", "--secrets", secrets, "--merge", "--kubeconfig", link)
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(read(t, target), "client-key-data") {
		t.Errorf("the link's target was not written for its owner alone: %v\n%s", err, stderr)
	}
}

func TestOnlyANewClusterRepairsWhatLosesWrites(t *testing.T) {
	const lone = "machines: [{name: cp1, role: controlplane, address: 192.0.2.11}]\n"
	turnedOn := func(dir string) string {
		file, err := os.ReadFile(filepath.Join(dir, "cp1.yaml"))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(regexp.MustCompile(`(bootstrap|autoRestore|interval): \w+`).FindAllString(strings.ReplaceAll(string(file), `"`, ""), -1), ", ")
	}
	dir, secrets := generateFrom(t, lone, "-")
	if got := turnedOn(dir); got != "bootstrap: quorum, autoRestore: true, interval: 1h" {
		t.Errorf("a new one has %q", got)
	}
	if dir, _ := generateFrom(t, strings.Replace(lone, "]", ", {name: cp2, role: controlplane, address: 192.0.2.12}]", 1), "-"); turnedOn(dir) != "bootstrap: quorum" {
		t.Errorf("one of several control planes has %q", turnedOn(dir))
	}
	// A secrets file of an earlier release lacks the key.
	written, _ := os.ReadFile(secrets)
	if err := os.WriteFile(secrets, regexp.MustCompile(`(?m)^unattended: true\n`).ReplaceAll(written, nil), 0o600); err != nil {
		t.Fatal(err)
	}
	if code, _, stderr := run(lone, "generate", "--kubernetes-version", "1.34.3", "--dir", dir, "--secrets", secrets, "-"); code != 0 || turnedOn(dir) != "" {
		t.Errorf("an existing one has %q; %s", turnedOn(dir), stderr)
	}
}
