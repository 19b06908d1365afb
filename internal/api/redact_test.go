package api

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSecretAtTheStartOfALineIsHidden(t *testing.T) {
	path := filepath.Join(t.TempDir(), "status.json")
	err := Write(path, Status{LastError: "using:\n" + token + "\n\t" + key + " <" + token + ">"})
	if stored, _ := os.ReadFile(path); err != nil || strings.Contains(string(stored), token) || strings.Contains(string(stored), key) {
		t.Errorf("stored %s (%v)", stored, err)
	}
}
