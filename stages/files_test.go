package stages_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/stages"
)

// awkwardText favours what means something to templates, YAML, JSON, systemd or a shell.
var awkwardText = rapid.Custom(func(t *rapid.T) string {
	special := rapid.SampledFrom([]string{
		"{{", "}}", "{{ .Values.node.hostname }}", `{{ "x" | upper }}`, "{{/*", "{", `"`, "'", "`", `\`, `\"`, `\u007b`,
		"%", "%n", "$", "$(id)", "\n", "\r\n", "\t", "  ", " #", ": ", "---\n", "\x00", "\u0085", "\u2028", "\ufeff", "<no value>",
	})
	return strings.Join(rapid.SliceOfN(rapid.OneOf(special, special, rapid.String()), 0, 8).Draw(t, "parts"), "")
})

func anyDesired(t *rapid.T) domain.Desired {
	text := func() string { return awkwardText.Draw(t, "text") }
	if rapid.IntRange(0, 3).Draw(t, "bad") == 3 {
		return domain.Desired{Problems: []string{text(), text()}}
	}
	return domain.Desired{Warnings: []string{text()}, Cluster: &domain.ClusterContext{
		Role: domain.RoleWorker, Token: domain.Token(text()), Endpoint: domain.Endpoint{Host: text(), Port: 6443},
		Env: map[string]string{text(): text()}, CACerts: []string{text()}, LocalImagesPath: text(), RootPath: text(),
		Kubeadm: domain.Documents{Cluster: domain.Document{
			text(): map[string]any{text(): []any{map[string]any{text(): text()}, false, json.Number("9007199254740993")}},
		}},
	}}
}

func TestAnyTextReachesTheServiceUnchangedAndNothingElse(t *testing.T) {
	plain := &machine{root: t.TempDir()}
	plain.boot(t, "boot.before", domain.Desired{}, false)
	files, err := stages.Files(domain.Desired{})
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		want, m := anyDesired(t), &machine{root: root}
		m.boot(t, "boot.before", want, false)

		content, mode := m.read(t, paths.Desired)
		var got domain.Desired
		if err := json.Unmarshal(content, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("the desired state arrived as %s (%v)", content, err)
		}
		if _, dirMode := m.read(t, paths.Run); mode != 0o600 || dirMode != 0o700 {
			t.Fatalf("the desired state has mode %o in a directory of mode %o", mode, dirMode)
		}
		if !slices.Equal(m.commands, plain.commands) {
			t.Fatalf("the commands depend on the user's text: %q", m.commands)
		}
		for _, file := range files {
			if unit, _ := m.read(t, file.Path); file.Path != paths.Desired && string(unit) != file.Content {
				t.Fatalf("%s arrived as %s", file.Path, unit)
			}
		}
	})
}

// Kairos does not roll back persistent paths, so a unit there would outlive its image.
func TestEveryFileIsGoneAfterAReboot(t *testing.T) {
	files, err := stages.Files(domain.Desired{})
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if !strings.HasPrefix(file.Path, "/run/") {
			t.Errorf("%s is not under /run", file.Path)
		}
	}
}
