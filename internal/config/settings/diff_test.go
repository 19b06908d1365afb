package settings

import (
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
)

func parse(text string) (document domain.Document) {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(encoded, &document)
	}
	if err != nil {
		panic(err)
	}
	return document
}

func TestDiff(t *testing.T) {
	for _, tt := range []struct {
		name, from, to string
		want           []string
	}{
		{"the image decides versions", "{kubernetesVersion: a, apiVersion: a}", "{kubernetesVersion: b}", nil},
		{"durations as kubeadm stores them", "a: 90s", "a: 1m30s", nil},
		{"empty sections", "{a: {}, extraArgs: []}", "{}", nil},
		{"order of entries", "certSANs: [a, b]", "certSANs: [b, a]", nil},
		{"false and zero are values", "{}", "{a: false, b: 0}", []string{"a", "b"}},
		{"v1beta4 arguments", "extraArgs: [{name: a, value: p}, {name: b, value: p}]", "extraArgs: [{name: a, value: p}, {name: b, value: q}]", []string{"extraArgs[b]"}},
		{"v1beta3 arguments", "extraArgs: {a: p, b: p}", "extraArgs: {a: p, c: p}", []string{"extraArgs.b", "extraArgs.c"}},
		{"other lists are one value", "clusterDNS: [a, b]", "clusterDNS: [b, a]", []string{"clusterDNS"}},
	} {
		var got []string
		for _, edit := range Diff(parse(tt.from), parse(tt.to)) {
			got = append(got, edit.Key())
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

// anyDocument draws from few names, so that two documents often overlap.
func anyDocument(t *rapid.T, names ...string) domain.Document {
	document := domain.Document{}
	for range rapid.IntRange(0, 8).Draw(t, "settings") {
		section := rapid.SampledFrom([]string{"apiServer", "scheduler"}).Draw(t, "section")
		name := rapid.SampledFrom(names).Draw(t, "name")
		value := rapid.SampledFrom([]any{"p", "q", "", false, json.Number("0")}).Draw(t, "value")
		add := func(list string, entry any) {
			entries, _ := document.Get(section, list).([]any)
			document.Set(append(entries, entry), section, list)
		}
		switch rapid.IntRange(0, 2).Draw(t, "shape") {
		case 0:
			document.Set(value, section, "nested", name)
		case 1:
			add("extraArgs", map[string]any{"name": name, "value": value})
		default:
			add("certSANs", name)
		}
	}
	return document
}

func TestApplyingADiffReachesItsTarget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, to := anyDocument(t, "a", "b", "c"), anyDocument(t, "a", "b", "c")
		before, edits := fingerprint.Of(from), Diff(from, to)
		once := Apply(from, edits)
		if left := append(Diff(once, to), Diff(Apply(once, edits), to)...); len(left) > 0 {
			t.Fatalf("still to do: %+v", left)
		}
		if fingerprint.Of(from) != before {
			t.Fatal("Apply changed its input")
		}
	})
}

func TestOneFilesEditsKeepAnothersSettings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, to, others := anyDocument(t, "a", "b"), anyDocument(t, "a", "b"), Diff(nil, anyDocument(t, "x", "z"))
		if lost := Diff(Apply(Apply(from, others), Diff(from, to)), Apply(to, others)); len(lost) > 0 {
			t.Fatalf("lost: %+v", lost)
		}
	})
}
