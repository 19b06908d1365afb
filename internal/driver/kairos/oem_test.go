package kairos

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/kairos-io/kairos-sdk/collector"
)

func sourcesOf(t *testing.T, files map[string]string) Sources {
	t.Helper()
	root, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	return Sources{
		Dirs:        []string{filepath.Join(root, "oem"), filepath.Join(root, "missing"), filepath.Join(root, "local")},
		CommandLine: filepath.Join(root, "cmdline"),
		Warn:        func(message string) { t.Error("warned: " + message) },
	}
}

func serve(t *testing.T, pages map[string]string) string {
	t.Helper()
	var asked sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := asked.LoadOrStore(r.URL.Path, true); r.URL.Path == "/busy" && !again {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		page, found := pages[r.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write([]byte(strings.ReplaceAll(page, "HERE", "http://"+r.Host)))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheResultIsThatOfKairos(t *testing.T) {
	url := serve(t, map[string]string{
		"/first":  "#cloud-config\nconfig_url: HERE/second\ncluster: {role: controlplane, ca_certs: [c]}\n",
		"/second": "#cloud-config\ncluster: {control_plane_host: remote}\n",
	})
	sources := sourcesOf(t, map[string]string{
		"oem/10.yaml":        "#cloud-config\ncluster: {role: init, cluster_token: a, ca_certs: [a, b]}\n",
		"oem/20/nested.yml":  "# A comment.\n#kairos-config\ncluster: {ca_certs: [b, d]}\n",
		"oem/20.yaml":        "#cloud-config\nconfig_url: " + url + "/first\nhostname: a\n",
		"oem/no-header.yaml": "hostname: ignored\n",
		"oem/notes.txt":      "#cloud-config\nhostname: ignored\n",
		"oem/broken.yaml":    "#cloud-config\nhostname: [\n",
		"oem/large.yaml":     "#cloud-config\nlarge: kept\n#" + strings.Repeat("x", 1<<20),
		"oem/too-large.yaml": "#cloud-config\nlarge: ignored\n#" + strings.Repeat("x", tooLarge),
		"local/00.yaml":      "#cloud-config\ncluster: {cluster_token: b}\n",
		"cmdline":            "quiet cluster.local_images_path=/opt/mine\n",
	})
	scanned, err := collector.Scan(&collector.Options{ScanDir: sources.Dirs, BootCMDLineFile: sources.CommandLine, MergeBootCMDLine: true, NoLogs: true},
		func(data []byte) ([]byte, error) { return data, nil })
	if err != nil {
		t.Fatal(err)
	}
	want, _ := scanned.String()
	if got, err := sources.Merge(t.Context()); err != nil || got != want || !strings.Contains(got, "control_plane_host: remote") {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestAConfigURLThatCannotBeFollowedIsNamedButNotShown(t *testing.T) {
	url := serve(t, map[string]string{"/loop-secret": "#cloud-config\nconfig_url: HERE/loop-secret\n", "/bad-secret": "#cloud-config\n[\n"})
	for path, want := range map[string]string{"/{{ .Values.secret }}": "reboot", "/loop-secret": "circle", "/bad-secret": "not YAML", "/gone-secret": "left out"} {
		sources := sourcesOf(t, map[string]string{"oem/10.yaml": "#cloud-config\nconfig_url: '" + url + path + "'\n"})
		var said string
		sources.Warn = func(message string) { said = message }
		if _, err := sources.Merge(t.Context()); err != nil {
			said = err.Error()
		}
		if !strings.Contains(said, "10.yaml: ") || !strings.Contains(said, want) || strings.Contains(said, "secret") {
			t.Errorf("%s: got %q, want %q", path, said, want)
		}
	}
}

func TestABusyConfigURLIsAskedAgain(t *testing.T) {
	const page = "#cloud-config\nhostname: a\n"
	if text, ok := fetch(t.Context(), serve(t, map[string]string{"/busy": page})+"/busy"); !ok || string(text) != page {
		t.Errorf("got %q, %t", text, ok)
	}
}
