package archive

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFieldsOfALaterReleaseLastAsLongAsTheFailures(t *testing.T) {
	task, failed := Task(filepath.Join(t.TempDir(), "backup")), errors.New("no space")
	path := string(task) + ".json"
	if err := errors.Join(os.WriteFile(path, []byte(`{"count":1,"later":1}`), 0o600), task.Record(failed)); err != nil {
		t.Fatal(err)
	}
	if stored := string(must(os.ReadFile(path))); !strings.Contains(stored, `"later":1`) || task.Failure().Count != 2 {
		t.Errorf("after another failure: %s", stored)
	}
	if err := errors.Join(task.Record(nil), task.Record(failed)); err != nil {
		t.Fatal(err)
	}
	if stored := string(must(os.ReadFile(path))); strings.Contains(stored, "later") || task.Failure().Count != 1 {
		t.Errorf("after a success: %s", stored)
	}
}
