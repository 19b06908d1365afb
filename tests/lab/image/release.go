package image

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"kairos-kubeadm/tests/lab/slots"
)

// KairosVersion is the image's KAIROS_VERSION.
func (i Image) KairosVersion() string { return cmp.Or(i.Version, "v"+i.Kubernetes+"-lab") }

// markers are the files by which an image is known.
func (i Image) markers() map[string][]byte {
	return map[string][]byte{
		"etc/kairos-release":                          fmt.Appendf(nil, "KAIROS_ID=\"kairos\"\nKAIROS_VERSION=%q\n", i.KairosVersion()),
		"usr/share/kairos-kubeadm/kubernetes-version": []byte("v" + i.Kubernetes + "\n"),
	}
}

// releaseLayer has the markers, and the stand-in for kairos-agent, which the real one's layer hides.
func (i Image) releaseLayer(dir string) error {
	err := symlink(filepath.Base(Agent), filepath.Join(dir, "usr/bin/kairos-agent"))
	for name, content := range i.markers() {
		err = errors.Join(err, makeDirs(dir, filepath.Dir(name)), os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return err
}

// Packing is how an OS image is saved.
type Packing struct {
	Arch    string // as GOARCH has it; by default the host's
	Padding int    // bytes that do not compress, to make the archive larger
}

// Save writes the image as docker save would, but with only its markers and a description.
func (i Image) Save(path, description string, p Packing) error {
	files := i.markers()
	files[slots.Description] = []byte(description)
	if p.Padding > 0 {
		padding := make([]byte, p.Padding)
		rand.Read(padding)
		files["padding"] = padding
	}
	layer, err := tarOf(files)
	if err != nil {
		return err
	}
	return container{entrypoint: Agent, layers: [][]byte{layer}}.save(path, "lab.test/kairos:latest", cmp.Or(p.Arch, runtime.GOARCH))
}
