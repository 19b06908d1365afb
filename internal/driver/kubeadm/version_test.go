package kubeadm

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
)

func TestANotedVersionCountsOnlyForTheSameBuild(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	kubeadm, note := filepath.Join(dir, "kubeadm"), filepath.Join(dir, "note")
	noted, _ := domain.ParseVersion("v1.33.4")
	self, _ := os.Executable()
	if err := os.Symlink(self, kubeadm); err != nil {
		t.Fatal(err)
	}
	if err := noteVersion(linux.Machine, note, noted); err != nil {
		t.Fatal(err)
	}
	// This test's program stands in for a kubeadm that must not be started.
	if runtime.GOOS == "linux" {
		if got := notedVersion(linux.Machine, note, buildID(linux.Machine, kubeadm)); got != noted {
			t.Fatalf("the note gives %s", got)
		}
		if got, err := version(t.Context(), linux.Machine, note); err != nil || got != noted {
			t.Errorf("got %s, %v", got, err)
		}
	}
	if got := notedVersion(linux.Machine, note, "another"); !got.IsZero() {
		t.Errorf("another build is taken for %s", got)
	}

	_ = os.Remove(kubeadm)
	if err := os.WriteFile(kubeadm, []byte("#!/bin/sh\necho v1.34.3\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got, err := version(t.Context(), linux.Machine, note); err != nil || got.String() != "v1.34.3" {
		t.Errorf("after an image swap: got %s, %v", got, err)
	}
}
