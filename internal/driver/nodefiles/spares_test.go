package nodefiles

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

const manifest = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - {name: a, image: a, volumeMounts: [{name: v, mountPath: /v}]}\n  volumes: [{name: v}]\n"

func withSpares(t *testing.T) (Files, tree) {
	t.Helper()
	cert, key := keyPair(t)
	whole := tree{caCert: cert, caKey: key, apiServer: manifest}
	f := nodeWith(t, whole)
	must(t, f.KeepSpares(f.CompareSpares().Outdated))
	return f, whole
}

func TestABrokenFileComesBackAndIsKeptToo(t *testing.T) {
	for _, name := range []string{caCert, caKey, apiServer} {
		f, whole := withSpares(t)
		content := whole[name]
		for _, broken := range []string{"", strings.Repeat("\x00", len(content)), content[:len(content)/2], content[:len(content)-len("  volumes: [{name: v}]\n")]} {
			tree{name: broken}.writeTo(t, f)
			found := f.CompareSpares()
			must(t, f.UseSpares(found.Broken))
			if after := treeOf(t, f); len(found.Outdated) > 0 || after[name] != content || !slices.Contains(slices.Collect(maps.Values(after)), broken) {
				t.Errorf("%s as %q: found %+v, and left %q", name, broken, found, after)
			}
		}
	}
}

func TestWhatWasMeantStays(t *testing.T) {
	f, whole := withSpares(t)
	edited := manifest + "  priority: 7\n"
	tree{apiServer: edited}.writeTo(t, f)
	must(t, os.Remove(onDisk(f, caKey)))
	found := f.CompareSpares()
	if must(t, f.KeepSpares(found.Outdated)); len(found.Broken) > 0 {
		t.Errorf("got %+v", found)
	}
	// A key that is taken off the node leaves no copy on it.
	wantTree(t, f, tree{caCert: whole[caCert], spare(caCert): whole[caCert], apiServer: edited, spare(apiServer): edited})
}
