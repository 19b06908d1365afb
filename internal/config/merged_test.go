package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kairos-io/kairos-sdk/collector"

	"kairos-kubeadm/internal/config/reading"
)

// boot has Kairos's own collector merge the files, named 0.yaml, 1.yaml and so on, and loads the result.
func boot(t *testing.T, files ...string) Result {
	t.Helper()
	dir := t.TempDir()
	for i, text := range files {
		if err := os.WriteFile(filepath.Join(dir, string(rune('0'+i))+".yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	dirs := []string{dir, filepath.Join(dir, "absent")}
	collected, err := collector.Scan(&collector.Options{ScanDir: dirs, NoLogs: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	merged, err := collected.String()
	if err != nil {
		t.Fatal(err)
	}
	return LoadMerged([]byte(merged), dirs, Options{})
}

func TestBootNamesTheRealFileAndLine(t *testing.T) {
	const start = "#cloud-config\ncluster:\n"
	for _, tt := range []struct {
		name  string
		files []string
		want  string
	}{
		{"inside config", []string{withConfig("# a comment\n\nkubeletConfiguration:\n  maxPod: 1")}, "0.yaml:10: cluster.config.kubeletConfiguration.maxPod"},
		{"the later file wins", []string{head, start + "  role: master\n"}, "1.yaml:3: cluster.role"},
		{"the earlier file's key", []string{withKey("rolle: a"), start + "  role: worker\n"}, "0.yaml:6: cluster.rolle"},
		{
			"a joined list",
			[]string{
				withKey("config: {kubeletConfiguration: {clusterDNS: [192.0.2.9]}}"),
				start + "  config:\n    kubeletConfiguration:\n      clusterDNS:\n      - 192.0.2.9\n      - 192.0.2.8\n      - dns\n",
			},
			"1.yaml:8: cluster.config.kubeletConfiguration.clusterDNS[2]",
		},
		{"a syntax error", []string{head + " oops: [\n"}, "0.yaml:6: not valid YAML"},
		{"a syntax error beside a good file", []string{head, start + "\trole: worker\n"}, "1.yaml:3: not valid YAML"},
		{"a repeated top-level key", []string{head + "a: 1\na: 2\n"}, "0.yaml:7: a: the key is repeated"},
		{"a repeated key in the block", []string{withKey("role: worker")}, "0.yaml:6: cluster.role: the key is repeated"},
		{"a repeated variable", []string{withKey("env: {A: 1, A: 2}")}, "0.yaml:6: cluster.env.A: the key is repeated"},
		{"no header", []string{strings.TrimPrefix(head, "#cloud-config\n")}, "0.yaml:1: Kairos skips"},
		{"too large for Kairos", []string{head + "#" + strings.Repeat("x", reading.KairosMaxSize)}, "0.yaml:1: Kairos skipped"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := boot(t, tt.files...); got.Cluster != nil || len(got.Problems) != 1 || !strings.Contains(got.Problems[0].String(), tt.want) {
				t.Errorf("got %v, want %s", got.Problems, tt.want)
			}
		})
	}
}

func TestBootLeavesOtherFilesToKairos(t *testing.T) {
	others := []string{"#cloud-config\nname: kairos-kubeadm\nstages: {boot: [{name: cluster}]}\n", "#cloud-config\n: [cluster", "cluster notes"}
	if got := boot(t, others...); got.Cluster != nil || len(got.Problems) > 0 {
		t.Errorf("without a block: got %+v", got)
	}
	if got := boot(t, append(others, head)...); got.Cluster == nil || len(got.Warnings) > 0 {
		t.Errorf("with a block: got %+v", got)
	}
}

func TestBootKeepsKairosSpellingOnlyForTheToken(t *testing.T) {
	got := boot(t, replaced(secret, "0123")+"  env: {MODE: 0644, RELEASE: 1.10}\n")
	if got.Cluster == nil || got.Cluster.Token != "83" || got.Cluster.Env["MODE"] != "0644" || got.Cluster.Env["RELEASE"] != "1.10" {
		t.Fatalf("got %+v, %v", got.Cluster, got.Problems)
	}
	if len(got.Warnings) != 1 || got.Warnings[0].Line != 3 {
		t.Errorf("warnings: %v", got.Warnings)
	}
}

func TestBootReadsAFileWithAByteOrderMark(t *testing.T) {
	got := boot(t, "\ufeff"+head, "#cloud-config\ncluster: {role: worker}")
	if got.Cluster == nil || got.Cluster.Token != secret || got.Cluster.Role != "worker" || len(got.Warnings) != 1 {
		t.Errorf("got %+v, %v, %v", got.Cluster, got.Problems, got.Warnings)
	}
}

func TestBootFindsTheStagesPathInASkippedFile(t *testing.T) {
	if got := boot(t, withKey("cluster_config_path: /oem/a.yaml")+"a: 1\na: 2\n"); got.StagesPath != "/oem/a.yaml" {
		t.Errorf("got %q", got.StagesPath)
	}
}

func TestBootWithAValueFromNoFile(t *testing.T) {
	got := LoadMerged([]byte(replaced("init", "master")), nil, Options{}).Problems
	if len(got) != 1 || !strings.HasPrefix(got[0].String(), "merged cloud-config: cluster.role: ") {
		t.Errorf("got %v", got)
	}
}
