package machine_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
)

func TestOrderOfSyncs(t *testing.T) {
	disk, syncs := watch(t, "a/b/file")
	for _, step := range []struct {
		name string
		do   func() error
		want []string
	}{
		{"create", func() error { return disk.Write("a/b/file", []byte("old"), 0o600) }, []string{".:", "a:", "hidden:", "a/b:old"}},
		{"replace", func() error { return disk.Write("a/b/file", []byte("new"), 0o600) }, []string{"hidden:old", "a/b:new"}},
		{"rename", func() error { return disk.Move("a/b/file", "a/file") }, []string{"a:", "a/b:"}},
		{"copy", func() error { return disk.Copy("a/file", "a/b/file") }, []string{"hidden:", "a/b:new"}},
		{"remove", func() error { return disk.Remove("a/b") }, []string{"a:"}},
		{"remove again", func() error { return disk.Remove("a/b") }, nil},
	} {
		*syncs = nil
		if err := step.do(); err != nil || !slices.Equal(*syncs, step.want) {
			t.Errorf("%s synced %q (%v), want %q", step.name, *syncs, err, step.want)
		}
	}
}

func TestFailedWriteLeavesOnlyTheOldFile(t *testing.T) {
	disk, _ := watch(t, "file")
	broken := errors.New("broken")
	if err := disk.Write("file", []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	streamErr := disk.WriteFrom("file", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)), 0o600)
	disk.Files = spy{synced: func(string) error { return broken }}
	syncErr := disk.Write("file", []byte("new"), 0o600)

	content, _ := os.ReadFile("file")
	if entries, _ := os.ReadDir("."); !errors.Is(streamErr, broken) || !errors.Is(syncErr, broken) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v and %v, and left %q among %v", streamErr, syncErr, content, entries)
	}
}

func TestModes(t *testing.T) {
	disk, _ := watch(t, "file")
	if err := errors.Join(disk.Write("private/file", nil, 0o600), disk.Write("program", nil, 0o755), disk.Copy("program", "copy")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]os.FileMode{"private": 0o700, "private/file": 0o600, "copy": 0o755} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s is %v (%v), want mode %o", path, info, err, want)
		}
	}
}

// spy is the real disk, with synced in place of each sync.
type spy struct {
	linux.Files
	synced func(path string) error
}

type spiedFile struct {
	machine.File
	spy spy
}

func (s spy) Sync(path string) error { return s.synced(path) }

func (f spiedFile) Sync() error { return f.spy.synced("hidden") }

func (s spy) CreateTemp(dir, pattern string) (machine.File, string, error) {
	file, path, err := s.Files.CreateTemp(dir, pattern)
	return spiedFile{file, s}, path, err
}

// watch works in a new directory, and notes each sync with what target holds at that moment.
func watch(t *testing.T, target string) (machine.Disk, *[]string) {
	t.Chdir(t.TempDir())
	var syncs []string
	return machine.Disk{Files: spy{synced: func(path string) error {
		content, _ := os.ReadFile(target)
		syncs = append(syncs, path+":"+string(content))
		return nil
	}}}, &syncs
}

type failingLook struct{ machine.Files }

func (failingLook) Lstat(string) (fs.FileInfo, error) { return nil, syscall.EIO }

func TestRemovingFromAMissingDirectoryIsNoErrorAfterAFailedLook(t *testing.T) {
	disk := machine.Disk{Files: failingLook{linux.Files{}}}
	if err := disk.Remove(filepath.Join(t.TempDir(), "missing", "file")); err != nil {
		t.Error(err)
	}
}
