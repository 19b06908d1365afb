package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// container is a container image. Each layer is a tar.
type container struct {
	entrypoint string
	layers     [][]byte
}

func programContainer(program string, below ...[]byte) (container, error) {
	data, err := os.ReadFile(program)
	if err != nil {
		return container{}, err
	}
	path := "usr/local/bin/" + filepath.Base(program)
	layer, err := tarOf(map[string][]byte{path: data})
	return container{entrypoint: "/" + path, layers: append(below, layer)}, err
}

// archive saves the image among those of a layer.
func (c container) archive(ref, layer string) error {
	return c.save(filepath.Join(layer, Archives, strings.NewReplacer("/", "_", ":", "_").Replace(ref)+".tar"), ref, runtime.GOARCH)
}

// save writes the image in the format of docker save.
func (c container) save(path, ref, arch string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	members := map[string][]byte{}
	var names, digests []string
	for _, layer := range c.layers {
		sum := fmt.Sprintf("%x", sha256.Sum256(layer))
		members[sum+".tar"] = layer
		names, digests = append(names, sum+".tar"), append(digests, "sha256:"+sum)
	}

	type object = map[string]any
	for name, value := range map[string]any{
		"manifest.json": []object{{"Config": "config.json", "RepoTags": []string{ref}, "Layers": names}},
		"config.json": object{
			"architecture": arch,
			"os":           "linux",
			"config":       object{"Env": []string{"PATH=/usr/local/bin:/usr/sbin:/bin"}, "Entrypoint": []string{c.entrypoint}},
			"rootfs":       object{"type": "layers", "diff_ids": digests},
		},
	} {
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		members[name] = data
	}
	archive, err := tarOf(members)
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o644)
}

func tarOf(members map[string][]byte) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(members[name]))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(members[name]); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
