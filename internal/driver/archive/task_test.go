package archive

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kairos-kubeadm/internal/machine/linux"
)

func TestFieldsOfALaterReleaseLastAsLongAsTheFailures(t *testing.T) {
	task, failed := Task(filepath.Join(t.TempDir(), "backup")), errors.New("no space")
	path := string(task) + ".json"
	if err := errors.Join(os.WriteFile(path, []byte(`{"count":1,"later":1}`), 0o600), task.Record(linux.Disk, failed)); err != nil {
		t.Fatal(err)
	}
	if stored := string(must(os.ReadFile(path))); !strings.Contains(stored, `"later":1`) || task.Failure(linux.Disk).Count != 2 {
		t.Errorf("after another failure: %s", stored)
	}
	if err := errors.Join(task.Record(linux.Disk, nil), task.Record(linux.Disk, failed)); err != nil {
		t.Fatal(err)
	}
	if stored := string(must(os.ReadFile(path))); strings.Contains(stored, "later") || task.Failure(linux.Disk).Count != 1 {
		t.Errorf("after a success: %s", stored)
	}
}
