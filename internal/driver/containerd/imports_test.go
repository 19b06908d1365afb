package containerd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kairos-kubeadm/internal/machine/linux"
)

func TestDanglingImportDoesNotDropTheUsersConfig(t *testing.T) {
	dir := dirWith(t, map[string]string{"config.toml": "root = '/data'\nimports = ['*.link']"})
	if err := os.Symlink("gone", filepath.Join(dir, "a.link")); err != nil {
		t.Fatal(err)
	}
	if text, err := Config(linux.Disk, filepath.Join(dir, "config.toml"), Needs{}); err == nil && !strings.Contains(string(text), "/data") {
		t.Errorf("got\n%s", text)
	}
}
