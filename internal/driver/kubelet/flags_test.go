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
		if got := ReadFlags(linux.Disk, path); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestWrittenFlagsAreReadBack(t *testing.T) {
	path, flags := t.TempDir()+"/flags.env", []Flag{{Name: "node-labels", Value: `a="b c",d=$e\f`}, {Name: "v", Value: "2"}}
	if err := WriteFlags(linux.Disk, path, flags); err != nil || !slices.Equal(ReadFlags(linux.Disk, path), flags) {
		t.Errorf("got %q, %v", ReadFlags(linux.Disk, path), err)
	}
}
