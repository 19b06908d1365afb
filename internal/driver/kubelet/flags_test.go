package kubelet

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kairos-kubeadm/domain"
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
		if got := ReadFlags(path); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestFlagsGoWithTheKubeletThatDroppedThem(t *testing.T) {
	flags := []Flag{{"v", "2"}, {"pod-infra-container-image", "pause"}, {"cloud-config", "/a"}}
	for minor, kept := range map[int]int{33: 3, 34: 2, 35: 1} {
		if got := Known(flags, domain.Version{Major: 1, Minor: minor}); !slices.Equal(got, flags[:kept]) {
			t.Errorf("1.%d gets %q", minor, got)
		}
	}
}

func TestWrittenFlagsAreReadBack(t *testing.T) {
	path, flags := t.TempDir()+"/flags.env", []Flag{{Name: "node-labels", Value: `a="b c",d=$e\f`}, {Name: "v", Value: "2"}}
	if err := WriteFlags(path, flags); err != nil || !slices.Equal(ReadFlags(path), flags) {
		t.Errorf("got %q, %v", ReadFlags(path), err)
	}
}
