package kubelet

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
)

func TestKeptKubeletsThroughAnUpgrade(t *testing.T) {
	kept, binary := Kept{linux.Disk, t.TempDir()}, filepath.Join(t.TempDir(), "kubelet")
	old, next := domain.Version{Major: 1, Minor: 33}, domain.Version{Major: 1, Minor: 34}
	expect := func(step string, err error, want ...domain.Version) {
		t.Helper()
		if got := kept.Versions(); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: kept %v (%v), want %v", step, got, err, want)
		}
	}
	remains := filepath.Join(filepath.Dir(kept.Path(old)), ".kubelet.1.tmp")
	expect("power cut", errors.Join(os.Mkdir(filepath.Dir(remains), 0o755), os.WriteFile(remains, []byte("ol"), 0o600)))
	expect("settled", errors.Join(os.WriteFile(binary, []byte("old"), 0o700), kept.Add(binary, old)), old)
	if _, err := os.Stat(remains); err == nil {
		t.Error("the unfinished copy is still there")
	}
	expect("new image", errors.Join(os.WriteFile(binary, []byte("new"), 0o700), kept.Add(binary, old), kept.Add(binary, next)), old, next)
	content, _ := os.ReadFile(kept.Path(old))
	if info, _ := os.Stat(kept.Path(old)); string(content) != "old" || info.Mode()&0o100 == 0 {
		t.Errorf("the old kubelet is %q with mode %s", content, info.Mode())
	}
	expect("upgraded", kept.Only(next), next)
}
