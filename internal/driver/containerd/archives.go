package containerd

import (
	"archive/tar"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/klauspost/compress/zstd"

	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// Archive is an image archive on disk.
type Archive struct {
	Path string
	Info fs.FileInfo
}

// Archives finds each archive under dirs once, following links.
func Archives(disk machine.Disk, dirs ...string) []Archive {
	var found []Archive
	seen := map[string]bool{}
	var visit func(place string)
	visit = func(place string) {
		target, err := disk.Resolve(place)
		if err != nil || seen[target] {
			return
		}
		switch info, err := disk.Stat(target); {
		case err != nil:
		case info.IsDir():
			seen[target] = true
			entries, _ := disk.ReadDir(target)
			for _, entry := range entries {
				visit(filepath.Join(place, entry.Name()))
			}
		case info.Mode().IsRegular() && archiveName.MatchString(place):
			seen[target] = true
			found = append(found, Archive{place, info})
		}
	}
	for _, dir := range dirs {
		visit(dir)
	}
	return found
}

var archiveName = regexp.MustCompile(`\.(tar|tgz|tar\.gz|tar\.zst|tar\.bz2)$`)

// open returns an archive's plain tar, whatever its name says of its compression.
func open(disk machine.Disk, archive string) (content io.Reader, done func(), err error) {
	file, err := disk.Open(archive)
	if err != nil {
		return nil, nil, err
	}
	done = func() { _ = file.Close() }
	magic := make([]byte, 4)
	_, _ = file.ReadAt(magic, 0)
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		content, err = gzip.NewReader(file)
	case bytes.HasPrefix(magic, []byte("BZh")):
		content = bzip2.NewReader(file)
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		// With one decoder it starts no goroutine that would need closing.
		content, err = zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
	default:
		content = file
	}
	if err != nil {
		done()
	}
	return content, done, err
}

func (r Runtime) images(args ...string) command.Command {
	return command.Command{Name: "ctr", Args: append([]string{"--address", r.Socket, "--namespace", "k8s.io", "images"}, args...), Timeout: 30 * time.Minute}
}

// Import loads an archive for the kubelet.
func (r Runtime) Import(ctx context.Context, archive string) error {
	content, done, err := open(r.Machine.Disk, archive)
	if err != nil {
		return err
	}
	defer done()
	load := r.images(slices.Concat([]string{"import"}, r.syncFlags(ctx), []string{"-"})...)
	load.Stdin = content
	_, err = r.Machine.Programs.Run(ctx, load)
	return err
}

// syncFlags make containerd sync a layer before it records it, if it can. Otherwise a power cut may leave a recorded
// layer of empty files, which no later import replaces. Only a local import heeds the wish.
func (r Runtime) syncFlags(ctx context.Context) []string {
	if help, _ := r.Machine.Programs.Run(ctx, r.images("import", "--help")); strings.Contains(help, "--sync-fs") {
		return []string{"--local", "--sync-fs"}
	}
	return nil
}

// Pin protects an image from the kubelet's garbage collection, or ends that.
func (r Runtime) Pin(ctx context.Context, tag string, pinned bool) error {
	label := "io.cri-containerd.pinned="
	if pinned {
		label += "pinned"
	}
	_, err := r.Machine.Programs.Run(ctx, r.images("label", tag, label))
	return err
}

// QuickTags are a plain archive's Tags. A compressed one would have to be read whole, so it gives none.
func QuickTags(disk machine.Disk, archive string) []string {
	content, done, err := open(disk, archive)
	if err != nil {
		return nil
	}
	defer done()
	if _, plain := content.(machine.File); !plain {
		return nil
	}
	return tagsIn(content)
}

// Tags are the image names in an archive, as far as it states them, spelt as the kubelet sees them.
func Tags(disk machine.Disk, archive string) []string {
	file, done, err := open(disk, archive)
	if err != nil {
		return nil
	}
	defer done()
	return tagsIn(file)
}

func tagsIn(content io.Reader) []string {
	var tags []string
	reader := tar.NewReader(content)
	for {
		header, err := reader.Next()
		if err != nil {
			for i, tag := range tags {
				if named, err := reference.ParseDockerRef(tag); err == nil {
					tags[i] = named.String()
				}
			}
			slices.Sort(tags)
			return slices.Compact(tags)
		}
		switch path.Clean(header.Name) {
		case "manifest.json":
			var images []struct{ RepoTags []string }
			_ = json.NewDecoder(reader).Decode(&images)
			for _, image := range images {
				tags = append(tags, image.RepoTags...)
			}
		case "index.json":
			var index struct {
				Manifests []struct{ Annotations map[string]string }
			}
			_ = json.NewDecoder(reader).Decode(&index)
			for _, image := range index.Manifests {
				if name := image.Annotations["io.containerd.image.name"]; name != "" {
					tags = append(tags, name)
				}
			}
		}
	}
}
