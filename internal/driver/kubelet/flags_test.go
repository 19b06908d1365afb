package kubelet

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kairos-kubeadm/internal/machine/linux"
)

func TestReadFlags(t *testing.T) {
	for value, want := range map[string][]Flag{
		`"--node-labels=a=b,c=d --v=2"`:     {{"node-labels", "a=b,c=d"}, {"v", "2"}},
		`--node-labels=a=b,c=d --v=2`:       {{"node-labels", "a=b,c=d"}, {"v", "2"}},
		`"--fail-swap-on -v 2 --node-ip="`:  {{"fail-swap-on", "true"}, {"v", "2"}, {"node-ip", ""}},
		`"--root-dir=/my disk --oom=-999"`:  {{"root-dir", "/my disk"}, {"oom", "-999"}},
		`"--provider-id=a\d --name=my--id"`: {{"provider-id", `a\d`}, {"name", "my--id"}},
		`""`:                                nil,
	} {
		path := filepath.Join(t.TempDir(), "kubeadm-flags.env")
		if err := os.WriteFile(path, []byte("# A comment.\nKUBELET_KUBEADM_ARGS="+value+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadFlags(linux.Disk, path); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestWrittenFlagsAreReadBack(t *testing.T) {
	path, flags := t.TempDir()+"/flags.env", []Flag{{Name: "node-labels", Value: `a="b c",d=$e\f`}, {Name: "v", Value: "2"}}
	err := WriteFlags(linux.Disk, path, flags)
	if got, _ := ReadFlags(linux.Disk, path); err != nil || !slices.Equal(got, flags) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyAMissingFileMeansNoFlags(t *testing.T) {
	dir := t.TempDir()
	if _, err := ReadFlags(linux.Disk, dir); err == nil {
		t.Error("a file that cannot be read counts as empty")
	}
	if flags, err := ReadFlags(linux.Disk, dir+"/missing"); flags != nil || err != nil {
		t.Errorf("got %q, %v", flags, err)
	}
}
