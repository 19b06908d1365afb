package concern

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/internal/store"
)

func TestUpdatesAddUpAndStayPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kairos", "kubeadm", "state.json")
	if err := errors.Join(
		fileAt(path).Update(linux.Disk, func(s *state.Node) { s.SandboxImage = "pause" }),
		fileAt(path).Update(linux.Disk, func(s *state.Node) { s.Given = []string{"ca.crt"} }),
	); err != nil {
		t.Fatal(err)
	}
	if got, err := fileAt(path).Load(linux.Disk); err != nil || !reflect.DeepEqual(got, state.Node{Format: state.File.Format, SandboxImage: "pause", Given: []string{"ca.crt"}}) {
		t.Errorf("got %+v (%v)", got, err)
	}
	for place, want := range map[string]os.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		if info, err := os.Stat(place); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s is %v (%v), want mode %o", place, info, err, want)
		}
	}
}

// Nodes in the field have this format. Never edit these files: add another.
func TestFormatOneOpensWhole(t *testing.T) {
	opensWhole(t, "testdata/format-1.json")
	opensWhole(t, "testdata/format-1-sections.json")
	opensWhole(t, "testdata/format-1-workloads.json")
}

func opensWhole(t *testing.T, path string) {
	t.Helper()
	loaded, err := fileAt(path).Load(linux.Disk)
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := os.ReadFile(path)
	again, _ := json.Marshal(loaded)
	var want, got domain.Document
	if err := errors.Join(json.Unmarshal(stored, &want), json.Unmarshal(again, &got)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it opens as %s (%v)", again, err)
	}
}

func TestUnreadableStateIsRefusedAndKept(t *testing.T) {
	for content, want := range map[string]string{
		"":                                      "damaged",
		"\x00\x00":                              "damaged",
		"{}":                                    "damaged",
		`{"format":1,"member":{`:                "damaged",
		`{"format":1,"member":{"version":"x"}}`: "damaged",
		`{"format":2,"member":[]}`:              "boot the newer image",
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := fileAt(path).Update(linux.Disk, func(*state.Node) {})
		if left, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(left) != content {
			t.Errorf("%q: got %v and left %q", content, err, left)
		}
	}
}

func TestFieldsOfALaterReleaseLastAsLongAsTheirRecord(t *testing.T) {
	const stored = `{"format":1,"later":1,
		"intent":{"later":1,"cluster":{"later":1,"backup":{"later":1}}},
		"change":{"later":1},
		"archives":{"a":{"later":1},"b":{"later":1}},
		"member":{"later":1,"cluster":{"later":1,"backup":{"later":1}},"applied":{"later":1},"joinSecrets":{"later":1},
			"gitops":{"later":1},"addons":{"a":{"later":1},"b":{"later":1}}}}`
	places := []string{
		"", "intent", "intent.cluster", "intent.cluster.backup", "change", "archives.a", "archives.b", "member", "member.cluster", "member.cluster.backup",
		"member.applied", "member.joinSecrets", "member.gitops", "member.addons.a", "member.addons.b",
	}
	for name, tt := range map[string]struct {
		change func(*state.Node)
		gone   []string
	}{
		"edits":           {func(s *state.Node) { s.SandboxImage, s.Intent.Served, s.Member.Generation = "pause", true, 2 }, nil},
		"an ended change": {func(s *state.Node) { s.Change = nil }, []string{"change"}},
		"a new change":    {func(s *state.Node) { s.Change = &state.Change{} }, []string{"change"}},
		"a new config": {
			func(s *state.Node) {
				s.Member.Cluster, s.Intent.Cluster = &domain.ClusterContext{}, domain.ClusterContext{Role: domain.RoleWorker}
			},
			[]string{"intent.cluster", "intent.cluster.backup", "member.cluster", "member.cluster.backup"},
		},
		"new values": {
			func(s *state.Node) {
				s.Archives["a"], s.Member.Addons["a"] = state.Archive{Size: 1}, settings.Seen{Generation: 1}
				s.Member.Applied = settings.Node{Kubelet: domain.Document{"a": "b"}}
				s.Member.JoinSecrets, s.Member.GitOps = state.JoinSecrets{Token: "t"}, settings.Seen{Generation: 1}
			},
			[]string{"archives.a", "member.applied", "member.joinSecrets", "member.gitops", "member.addons.a"},
		},
		"a reset": {
			func(s *state.Node) { *s = state.Node{Archives: s.Archives} },
			slices.DeleteFunc(slices.Clone(places), func(place string) bool { return strings.HasPrefix(place, "archives") }),
		},
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		if err := errors.Join(os.WriteFile(path, []byte(stored), 0o600), fileAt(path).Update(linux.Disk, tt.change)); err != nil {
			t.Fatal(err)
		}
		var after domain.Document
		if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &after) != nil {
			t.Fatalf("%s: it left %s (%v)", name, data, err)
		}
		gone := slices.DeleteFunc(slices.Clone(places), func(place string) bool {
			return after.Get(strings.Split(strings.TrimPrefix(place+".later", "."), ".")...) != nil
		})
		if !slices.Equal(gone, tt.gone) {
			t.Errorf("%s: gone from %q, want %q", name, gone, tt.gone)
		}
	}
}

func fileAt(path string) store.File[state.Node] {
	file := state.File
	file.Path = path
	return file
}
