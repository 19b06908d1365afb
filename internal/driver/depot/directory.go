package depot

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/s3"
	"kairos-kubeadm/internal/driver/web"
	"kairos-kubeadm/internal/machine"
)

// directory is a depot on a disk, for a web server to serve.
type directory struct {
	disk machine.Disk
	path string
}

// OpenDirectory takes only the fleet's name and keys from settings.
func OpenDirectory(disk machine.Disk, path string, settings domain.Update) *Depot {
	return &Depot{settings: settings, source: directory{disk, path}, sink: directory{disk, path}}
}

func (d directory) GetFrom(_ context.Context, name string, _ int64) (web.Tail, error) {
	file, err := d.disk.Open(filepath.Join(d.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		return web.Tail{}, s3.ErrNotFound
	} else if err != nil {
		return web.Tail{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return web.Tail{}, errors.Join(err, file.Close())
	}
	return web.Tail{ReadCloser: file, Size: info.Size()}, nil
}

func (d directory) PutLarge(_ context.Context, name string, content *io.SectionReader, _ func(int64)) error {
	path := filepath.Join(d.path, name)
	if err := d.disk.MakeDirs(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return d.disk.WriteFrom(path, io.NewSectionReader(content, 0, content.Size()), 0o644)
}

func (d directory) Delete(_ context.Context, name string) error {
	return d.disk.Remove(filepath.Join(d.path, name))
}
