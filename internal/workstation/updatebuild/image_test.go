package updatebuild

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

const (
	releasePath = "etc/kairos-release"
	markerPath  = "usr/share/kairos-kubeadm/kubernetes-version"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tarOf takes names and contents in turn. A content of "-> TARGET" makes a link.
func tarOf(pairs ...string) string {
	var b strings.Builder
	w := tar.NewWriter(&b)
	for i := 0; i < len(pairs); i += 2 {
		if target, ok := strings.CutPrefix(pairs[i+1], "-> "); ok {
			must(0, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: pairs[i], Linkname: target}))
			continue
		}
		must(0, w.WriteHeader(&tar.Header{Name: pairs[i], Size: int64(len(pairs[i+1]))}))
		must(io.WriteString(w, pairs[i+1]))
	}
	must(0, w.Close())
	return b.String()
}

func osLayer(version, kubernetes string) string {
	return tarOf(releasePath, "KAIROS_VERSION=\""+version+"\"\n", markerPath, kubernetes+"\n")
}

func asItIs(layer string) string { return layer }

func gzipped(layer string) string {
	var b strings.Builder
	w := gzip.NewWriter(&b)
	must(io.WriteString(w, layer))
	must(0, w.Close())
	return b.String()
}

func zstded(layer string) string {
	return string(must(zstd.NewWriter(nil)).EncodeAll([]byte(layer), nil))
}

// dockerSave stores a layer that comes again as a link, as docker does.
func dockerSave(store func(string) string, layers ...string) string {
	var members, names, digests []string
	stored := map[string]string{}
	for i, layer := range layers {
		name := fmt.Sprintf("%d/layer.tar", i)
		if first, again := stored[layer]; again {
			members = append(members, name, "-> ../"+first)
		} else {
			members, stored[layer] = append(members, name, store(layer)), name
		}
		names, digests = append(names, name), append(digests, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(layer))))
	}
	return tarOf(append(members,
		"config.json", fmt.Sprintf(`{"architecture": "arm64", "rootfs": {"diff_ids": %s}}`, must(json.Marshal(digests))),
		"manifest.json", fmt.Sprintf(`[{"Config": "config.json", "Layers": %s}]`, must(json.Marshal(names))))...)
}

func TestReadImage(t *testing.T) {
	const isV1 = "arm64 v1 (Kubernetes v1.34.3)"
	v1, v2 := osLayer("v1", "v1.34.3"), osLayer("v2", "v1.35.0")
	plain := dockerSave(asItIs, v1)
	for _, tt := range []struct{ name, archive, want string }{
		{"plain layers", plain, isV1},
		{"gzip layers", dockerSave(gzipped, v1), isV1},
		{"zstd layers", dockerSave(zstded, v1), isV1},
		{"the top layer wins", dockerSave(asItIs, v1, v2), "arm64 v2 (Kubernetes v1.35.0)"},
		{"a layer that is there twice", dockerSave(asItIs, v1, v2, v1), isV1},
		{"a directory made anew", dockerSave(asItIs, v1, tarOf("./"+releasePath, "KAIROS_VERSION=v3", "etc/.wh..wh..opq", "")), "arm64 v3 (Kubernetes v1.34.3)"},
		{"a deleted file", dockerSave(asItIs, v1, tarOf("etc/.wh.kairos-release", "")), "has no KAIROS_VERSION"},
		{"a deleted directory", dockerSave(asItIs, v1, tarOf("usr/.wh.share", "")), "build it with this release"},
		{"no version of Kubernetes", dockerSave(asItIs, osLayer("v1", "latest")), "is not a version"},
		{"a root file system", v1, "docker save"},
		{"compressed as a whole", gzipped(plain), "unpack it with gunzip"},
		{"cut short", plain[:len(plain)/2], "not a whole image archive"},
		{"empty", "", "not a whole image archive"},
		{"a damaged layer", strings.Replace(plain, "v1.34.3", "v1.34.4", 1), "layer 1 of the image is damaged"},
		{"two images", tarOf("manifest.json", "[{}, {}]"), "holds 2 images"},
		{"a link to itself", tarOf("manifest.json", "-> manifest.json"), "not a whole image archive"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			image, err := readImage(strings.NewReader(tt.archive))
			got := image.Arch + " " + image.String()
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func FuzzReadImage(f *testing.F) {
	f.Add([]byte(osLayer("v1", "v1.34.3")))
	f.Add([]byte(dockerSave(gzipped, osLayer("v1", "v1.34.3"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		// As a layer it has the right hash.
		for _, archive := range [][]byte{data, []byte(dockerSave(asItIs, string(data)))} {
			if image, err := readImage(bytes.NewReader(archive)); err == nil && (image.Arch == "" || image.Version == "") {
				t.Errorf("took %+v", image)
			}
		}
	})
}
