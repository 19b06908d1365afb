package containerd

import (
	"archive/tar"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"kairos-kubeadm/internal/machine/linux"
)

func TestArchivesAreFoundOnceThroughAnyLinks(t *testing.T) {
	t.Chdir(dirWith(t, map[string]string{"images/a.tar": "", "images/deep/b.tar": "", "images/notes.txt": "", "elsewhere/c.tar": "", "blob": ""}))
	for link, target := range map[string]string{"loop": ".", "more": "../elsewhere", "same.tar": "a.tar", "gone.tar": "nothing", "named.tar": "../blob"} {
		if err := os.Symlink(target, "images/"+link); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for _, archive := range Archives(linux.Disk, "images", "missing", "elsewhere") {
		got = append(got, archive.Path)
	}
	if want := []string{"images/a.tar", "images/deep/b.tar", "images/more/c.tar", "images/named.tar"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTagsComeFromDockerAndOCIIndexes(t *testing.T) {
	var archive strings.Builder
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.AddFS(fstest.MapFS{
		"manifest.json": {Data: []byte(`[{"RepoTags":["b:1","a:1"]}]`)},
		"index.json":    {Data: []byte(`{"manifests":[{},{"annotations":{"io.containerd.image.name":"a:1"}},{"annotations":{"io.containerd.image.name":"c:1"}}]}`)},
	}), writer.Close()); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dirWith(t, map[string]string{"good.tar": archive.String(), "bad.tar": "not an archive"}))
	for name, want := range map[string][]string{"good.tar": {"docker.io/library/a:1", "docker.io/library/b:1", "docker.io/library/c:1"}, "bad.tar": nil, "missing.tar": nil} {
		if got := Tags(linux.Disk, name); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
