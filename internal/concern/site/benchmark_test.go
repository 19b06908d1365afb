package site

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/component-base/cli/flag"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/encryption"
	"kairos-kubeadm/utils/atomicfile"
)

// printedProviders are the words that kube-bench reports of an encryption config: those of the line after "providers:".
func printedProviders(config []byte) []string {
	_, rest, _ := strings.Cut(string(config), "providers:\n")
	line, _, _ := strings.Cut(rest, "\n")
	return regexp.MustCompile(`[A-Za-z]+`).FindAllString(line, -1)
}

func TestAReleasedEncryptionConfigKeepsItsMeaningAndHidesItsKey(t *testing.T) {
	key := []byte("0123456789abcdefghijklmnopqrstuv")
	for sample, provider := range map[string]string{"released-encrypting.yaml": "secretbox", "released-reading.yaml": "identity"} {
		released, err := os.ReadFile("testdata/" + sample)
		if err != nil {
			t.Fatal(err)
		}
		m := machineWith(t, map[string]string{domain.EncryptionConfig: string(released)})
		settle(t, m.EncryptionConfig)
		now := m.Disk.Content(domain.EncryptionConfig)
		if got := printedProviders(now); !slices.Equal(got, []string{provider}) {
			t.Errorf("%s: kube-bench prints %v", sample, got)
		}
		before, _ := yaml.YAMLToJSON(released)
		if after, err := yaml.YAMLToJSON(now); err != nil || !bytes.Equal(before, after) {
			t.Errorf("%s: the API server reads %s (%v), and read %s", sample, after, err, before)
		}
		if !bytes.Equal(now, encryption.Config(key, provider == "secretbox")) || !bytes.Equal(encryption.Key(now), key) {
			t.Errorf("%s: a new node would have another file than\n%s", sample, now)
		}
		if !bytes.Contains(now, []byte(`secret: "`+base64.StdEncoding.EncodeToString(key)+`"`)) {
			t.Errorf("%s: the release would not find its key in\n%s", sample, now)
		}
		edited := string(released) + "      - {aescbc: {keys: [{name: mine, secret: bWluZQ==}]}}\n"
		if steps := machineWith(t, map[string]string{domain.EncryptionConfig: edited}).EncryptionConfig(); len(steps) > 0 {
			t.Errorf("%s: an edited file would be replaced", sample)
		}
	}
}

func TestAMachineWithoutTheFilesGetsNone(t *testing.T) {
	m := machineWith(t, nil)
	if steps := slices.Concat(m.EncryptionConfig(), m.KubeletCiphers(), m.KubeletUnit(false)); len(steps) > 0 {
		t.Errorf("it would %s", steps[0].Name)
	}
}

func TestTheKubeletKeepsItsCiphersUnderTheBenchmarksNames(t *testing.T) {
	const config = `podPidsLimit: 4096
tlsCipherSuites:
- TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
- TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256
- TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
`
	m := machineWith(t, map[string]string{paths.KubeletConfig: config})
	settle(t, m.KubeletCiphers)
	var got struct {
		PodPidsLimit    int
		TLSCipherSuites []string
	}
	if err := yaml.Unmarshal(m.Disk.Content(paths.KubeletConfig), &got); err != nil {
		t.Fatal(err)
	}
	names := []string{"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305"}
	if got.PodPidsLimit != 4096 || !slices.Equal(got.TLSCipherSuites, names) {
		t.Errorf("got %+v", got)
	}
	same := []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256}
	if suites, err := flag.TLSCipherSuites(got.TLSCipherSuites); err != nil || !slices.Equal(suites, same) {
		t.Errorf("the kubelet would use %v (%v)", suites, err)
	}
}

func TestKubeletUnit(t *testing.T) {
	const packaged, theirs = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", "[Service]\n"
	machine := func(files map[string]string) (m Machine, strict, lax func() []concern.Step) {
		m = machineWith(t, files)
		m.Programs = programs{run: func(context.Context, string, ...string) (string, error) { return "", nil }}
		return m, func() []concern.Step { return m.KubeletUnit(true) }, func() []concern.Step { return m.KubeletUnit(false) }
	}
	t.Run("the signpost comes and goes", func(t *testing.T) {
		m, strict, lax := machine(nil)
		settle(t, strict)
		if info, err := os.Stat(onDisk(m, kubeadmDropIn)); err != nil || info.Mode() != 0o600 || info.ModTime().Unix() != 0 {
			t.Errorf("got %+v (%v), want a private file that is older than any image's", info, err)
		}
		if settle(t, lax); m.exists(kubeadmDropIn) {
			t.Error("it is left without the profile")
		}
	})
	t.Run("it makes way for an image's drop-in", func(t *testing.T) {
		m, strict, _ := machine(nil)
		settle(t, strict)
		if err := atomicfile.Write(onDisk(m, packaged), []byte(theirs), 0o644); err != nil {
			t.Fatal(err)
		}
		if settle(t, strict); m.exists(kubeadmDropIn) {
			t.Error("the image's drop-in is hidden")
		}
	})
	for _, path := range []string{kubeadmDropIn, ownUnit} {
		t.Run("the old provider's "+path+" is only made private", func(t *testing.T) {
			m, strict, lax := machine(map[string]string{path: theirs})
			settle(t, strict)
			if info, err := os.Stat(onDisk(m, path)); err != nil || info.Mode() != 0o600 || string(m.Disk.Content(path)) != theirs || len(lax()) > 0 {
				t.Errorf("got %+v (%v) with %q", info, err, m.Disk.Content(path))
			}
		})
	}
}
