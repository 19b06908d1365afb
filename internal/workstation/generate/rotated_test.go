package generate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/workstation/inventory"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRotatedFilesAreThoseThatGenerateThenMakes(t *testing.T) {
	dir := t.TempDir()
	o := Options{Source: "cluster.yaml", Dir: dir, SecretsPath: filepath.Join(dir, "secrets.yaml")}
	generate := func(pin string) Result {
		cluster, _ := inventory.Read(o.Source, []byte(pin+"machines: [{name: cp1, role: controlplane, address: 192.0.2.11}, {name: till, role: worker}]"))
		return must(Run(cluster, o))
	}
	first := generate("")
	// As an editor on Windows saves it, with a key of a later release.
	former := string(must(os.ReadFile(o.SecretsPath)))
	foreign := filepath.Join(dir, "other.yaml")
	for path, text := range map[string]string{o.SecretsPath: "\ufeff" + strings.ReplaceAll(former+"later: kept\n", "\n", "\r\n"), foreign: "#cloud-config\ncluster: {role: worker}\n"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	ca := must(pki.NewCA(time.Now()))
	fresh := domain.FileSecrets{Token: RandomToken(), ControlPlaneSecret: RandomToken(), CA: &domain.CA{Certificate: string(ca.Cert), Key: domain.Token(ca.Key)}, CAHash: pki.Pins(ca.Cert)[0]}
	if err := Expect(o.SecretsPath, nil, ca.Cert); err != nil || !slices.Equal(pki.Pins(must(ReadSecrets(o.SecretsPath, nil)).ExpectedCAs), pki.Pins(ca.Cert)) {
		t.Fatalf("the next CA is not noted: %v", err)
	}
	for range 2 {
		if err := Rotated(o.SecretsPath, dir, nil, fresh); err != nil {
			t.Fatal(err)
		}
	}

	secrets := must(ReadSecrets(o.SecretsPath, nil))
	if secrets.Token != fresh.Token || secrets.caHash() != fresh.CAHash || !slices.Equal(secrets.FormerCAHashes, []string{first.CAHash}) || len(secrets.ExpectedCAs) > 0 || !secrets.Managed {
		t.Errorf("the secrets are %+v", secrets.FormerCAHashes)
	}
	if !strings.Contains(string(must(os.ReadFile(o.SecretsPath))), "later: kept") || strings.Contains(string(must(os.ReadFile(foreign))), "cluster_token") {
		t.Error("a key of the secrets file is lost, or another's file is changed")
	}
	again := generate("caHash: " + first.CAHash + "\n")
	if len(again.Problems) > 0 || len(again.Files) != 2 {
		t.Fatalf("a cluster file with the former caHash is refused: %v", again.Problems)
	}
	for _, file := range again.Files {
		if file.Change != Unchanged {
			t.Errorf("%s is %s", file.Name, file.Change)
		}
	}
}
