package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func object(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

func TestParse(t *testing.T) {
	const flow = "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}"
	for text, want := range map[string]string{
		"":                     "",
		"# nothing\n---\n":     "",
		"\ufeff" + object("a"): "a",
		"---\n" + object("a") + "--- # next\n\n---\n" + object("b") + "...\n":     "a b",
		strings.ReplaceAll(object("a")+"---\n"+object("b"), "\n", "\r\n"):         "a b",
		object("a") + "--- " + flow:                                               "a b",
		object("a") + "data:\n  text: |\n    ---\n    more\n":                     "a",
		"{kind: List, items: [" + flow + ", " + flow + "]}":                       "b b",
		"{kind: List, items: []}":                                                 "",
		"{apiVersion: x.io/v1, kind: AllowList, metadata: {name: a}, items: [1]}": "a",
		`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}`:       "a",
	} {
		objects, err := Parse(text)
		var names []string
		for _, o := range objects {
			names = append(names, o.Name)
		}
		if err != nil || strings.Join(names, " ") != want {
			t.Errorf("%q: got %v, %v", text, names, err)
		}
	}
}

func TestMistakesNameTheirLineAndQuoteNothing(t *testing.T) {
	for second, want := range map[string]string{
		"a: b\nc: hush: d\n": "not valid YAML near line 6",
		"a: *hush\n":         "not valid YAML near line 4",
		"hush\n":             "line 4 is not a Kubernetes object",
		object("123"):        "line 4 is not a Kubernetes object",
		object("''"):         "line 4 needs a metadata.name",
		object("../hush"):    "line 4 has a name",
		"{apiVersion: v1, metadata: {name: hush}}":  "line 4 needs a kind",
		"{apiVersion: 'v1/hush?x', kind: Anything}": "line 4 needs an apiVersion",
	} {
		_, err := Parse(object("a") + "---\n" + second)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%q: got %v", second, err)
		}
	}
}
