package cli_test

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
)

var caseHeader = regexp.MustCompile(`(?m)^# (\w+): (.*)$`)

// TestCases checks each file against its own headers; testdata/cases/README.md explains them.
func TestCases(t *testing.T) {
	for _, file := range glob(t, "testdata/cases/*.yaml") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text := read(t, file)
			headers := map[string][]string{}
			for _, match := range caseHeader.FindAllStringSubmatch(text, -1) {
				headers[match[1]] = append(headers[match[1]], match[2])
			}
			// From standard input, so that the file's name cannot satisfy a "says".
			args := []string{"render", "--show-secrets", "--kubernetes-version", headers["kubernetes"][0], "-"}
			code, stdout, stderr := run(text, args...)
			if want := map[string]int{"accept": 0, "refuse": 1}[headers["expect"][0]]; code != want {
				t.Fatalf("exit code %d, want %d\n%s", code, want, stderr)
			}
			for _, claim := range headers["has"] {
				checkClaim(t, stdout, claim)
			}
			for _, word := range headers["says"] {
				if !strings.Contains(strings.ToLower(stderr), strings.ToLower(word)) {
					t.Errorf("%q is not in:\n%s", word, stderr)
				}
			}
			for _, word := range headers["hides"] {
				if strings.Contains(stderr, word) {
					t.Errorf("%q is in:\n%s", word, stderr)
				}
			}
			if _, fromWindows, _ := run("\ufeff"+strings.ReplaceAll(text, "\n", " \r\n"), args...); fromWindows != stdout {
				t.Errorf("with a byte-order mark, CRLF and trailing spaces:\n%s", fromWindows)
			}
		})
	}
}

func TestCaseOfInventoryVariables(t *testing.T) {
	dir := t.TempDir()
	if code, _, stderr := run("", "generate", "--dir", dir, "--secrets", filepath.Join(dir, "secrets"), "testdata/cases/56-inventory-vars/inventory.ini"); code != 0 {
		t.Fatal(stderr)
	}
	_, founder, _ := run("", "render", filepath.Join(dir, "mill-cp1.yaml"))
	checkClaim(t, founder, `ClusterConfiguration networking = {"podSubnet": "10.56.0.0/17", "serviceSubnet": "10.56.128.0/20"}`)
	checkClaim(t, founder, `ClusterConfiguration controlPlaneEndpoint = "192.0.2.20:8443"`)
	_, worker, _ := run("", "render", filepath.Join(dir, "mill-w1.yaml"))
	checkClaim(t, worker, `JoinConfiguration discovery.bootstrapToken.apiServerEndpoint = "192.0.2.20:8443"`)
}

func TestCaseOfSplitConfig(t *testing.T) {
	const dir = "testdata/cases/57-split-config"
	if code, _, stderr := run("", "validate", dir); code != 0 {
		t.Fatal(stderr)
	}
	_, rendered, _ := run("", "render", dir)
	checkClaim(t, rendered, `ClusterConfiguration networking.podSubnet = "10.57.0.0/16"`)
	checkClaim(t, rendered, `KubeletConfiguration maxPods = 48`)
}

func checkClaim(t *testing.T, rendered, claim string) {
	t.Helper()
	parts := strings.SplitN(claim, " ", 4)
	kind, path, relation := parts[0], strings.Split(parts[1], "."), parts[2]
	var wanted domain.Document
	if err := json.Unmarshal([]byte(`{"value":`+parts[3]+`}`), &wanted); err != nil {
		t.Fatal(err)
	}
	var got any
	for text := range strings.SplitSeq(rendered, "\n---\n") {
		var document domain.Document
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		if document.Text("kind") == kind {
			got = document.Get(path...)
		}
	}
	equal := func(value any) bool { return reflect.DeepEqual(value, wanted["value"]) }
	items, isList := got.([]any)
	holds := map[string]bool{
		"=":        equal(got),
		"contains": slices.ContainsFunc(items, equal),
		"lacks":    (isList || got == nil) && !slices.ContainsFunc(items, equal),
	}
	if !holds[relation] {
		t.Errorf("%s: got %v", claim, got)
	}
}
