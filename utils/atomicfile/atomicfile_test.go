package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEachFunctionChangesTheRealDisk(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(Write("a/one", []byte("1"), 0o600), WriteFrom("a/two", strings.NewReader("2"), 0o600),
		Copy("a/one", "b/copy"), Rename("a/two", "b/moved"), Remove("a"), Sync("b"))
	left, _ := filepath.Glob("*/*")
	if moved, _ := os.ReadFile("b/moved"); err != nil || !slices.Equal(left, []string{"b/copy", "b/moved"}) || string(moved) != "2" {
		t.Errorf("left %q, with %q (%v)", left, moved, err)
	}
}
