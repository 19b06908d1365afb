// Package updatebuild makes update files, and the keys that sign them.
package updatebuild

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"aead.dev/minisign"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/workstation/inventory"
	"kairos-kubeadm/internal/workstation/vault"
	"kairos-kubeadm/utils/atomicfile"
)

// Options say what goes into a file.
type Options struct {
	Key minisign.PrivateKey
	// Fleet may be left to the cloud-configs.
	Fleet   string
	Serial  int64
	Created time.Time
	// Images are archives. Configs are cloud-configs, directories of them, or fleet files.
	Images, Configs []string
	// Sites, if there are any, are the only ones of a fleet file that count. Identity opens their secrets, and may be nil.
	Sites    []string
	Identity *vault.Identity
	Spares   Spares
	// Output is FLEET-SERIAL.update by default.
	Output string
}

// Result has a Path unless it has Problems.
type Result struct {
	updatefile.Held
	Problems, Warnings []reading.Problem
}

type builder struct {
	Options
	register
	publicKey string
	// fleetFile is the path of one, if any was given.
	fleetFile string
	// version is the Kubernetes that the cloud-configs are checked for, or zero for any.
	version            domain.Version
	problems, warnings reading.Findings
}

// Build writes the file whole or not at all.
func Build(ctx context.Context, o Options) (Result, error) {
	b := &builder{Options: o, register: newRegister(), publicKey: PublicKey(o.Key)}
	held, err := b.build(ctx)
	return Result{held, b.problems.Sorted(), b.warnings.Sorted()}, cmp.Or(ctx.Err(), err)
}

func (b *builder) build(ctx context.Context) (held updatefile.Held, err error) {
	contents := updatefile.Contents{Serial: b.Serial, Created: b.Created, Enrols: b.Spares.Wanted()}
	var images []updatefile.Image
	for _, path := range b.Images {
		archive, err := openSource(ctx, path)
		if err != nil {
			return held, err
		}
		defer archive.Close()
		image, err := readImage(archive)
		if err != nil {
			return held, fmt.Errorf("%s: %w", path, err)
		}
		images, contents.Images = append(images, image), append(contents.Images, updatefile.ImageSource{Image: image, Archive: archive})
		if b.version.Before(image.Kubernetes) {
			b.version = image.Kubernetes
		}
	}
	if err := updatefile.CheckImages(images); err != nil {
		return held, err
	}
	if len(b.Configs) > 0 {
		spool, err := b.spool(ctx)
		if err != nil {
			return held, err
		}
		defer spool.Close()
		contents.Configs = spool
	}
	if len(b.problems.List) > 0 {
		return held, nil
	}
	contents.Fleet = b.Fleet
	return b.write(contents)
}

// spool has the encrypted cloud-configs in a file without a name, which goes with the process.
func (b *builder) spool(ctx context.Context) (_ source, err error) {
	files, err := b.listConfigs()
	if err != nil {
		return source{}, err
	}
	file, err := os.CreateTemp("", "kairos-kubeadm-")
	if err != nil {
		return source{}, err
	}
	_ = os.Remove(file.Name())
	buffered := bufio.NewWriter(file)
	sealer, seal := updatefile.NewSealer(buffered), b.sealConfigs
	if b.Spares.Wanted() {
		seal = b.sealForSpares
	}
	if err = seal(ctx, files, sealer); err == nil {
		err = errors.Join(sealer.Close(), buffered.Flush())
	}
	if err == nil && len(b.byMachine) == 0 && len(b.problems.List) == 0 {
		err = errors.New("no .yaml or .yml file there has a cluster block; run `kairos-kubeadm generate` first")
	}
	if err != nil {
		return source{}, errors.Join(err, file.Close())
	}
	return sourceOf(ctx, file)
}

func (b *builder) listConfigs() (files []configFile, err error) {
	for _, path := range b.Configs {
		more, err := b.filesAt(path)
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return files, nil
}

func (b *builder) filesAt(path string) ([]configFile, error) {
	info, err := os.Stat(path)
	var text []byte
	if err == nil && !info.IsDir() {
		text, err = readText(path)
	}
	switch {
	case err != nil:
		return nil, err
	case inventory.IsFleetFile(text):
		return b.filesOfFleet(path, text)
	case len(b.Sites) > 0:
		return nil, ErrSitesWithoutFleet
	case info.IsDir():
		return filesIn(path)
	case inventory.IsClusterFile(text):
		return nil, fmt.Errorf("%s is a cluster file; give the directory of the cloud-configs that `kairos-kubeadm generate` makes of it", path)
	}
	return []configFile{{path: path}}, nil
}

func (b *builder) write(contents updatefile.Contents) (held updatefile.Held, err error) {
	held.Path = cmp.Or(b.Output, fmt.Sprintf("%s-%d.update", contents.Fleet, contents.Serial))
	if err := checkReplaceable(held.Path); err != nil {
		return held, err
	}
	from, to := io.Pipe()
	written := make(chan updatefile.Head, 1)
	go func() {
		head, err := updatefile.Write(to, b.Key, contents)
		_ = to.CloseWithError(err)
		written <- head
	}()
	err = atomicfile.WriteFrom(held.Path, from, 0o644)
	_ = from.Close()
	held.Head = <-written
	return held, err
}

// checkReplaceable keeps a slip of --output from costing a key or an image.
func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if _, err := updatefile.ReadClaims(file); err == nil || info.Size() == 0 {
			return nil
		}
	}
	return fmt.Errorf("%s exists and is not an update file, so it is not replaced; give --output the name of a new file", path)
}

// source is a file whose reading ends with a context, since an image takes minutes.
type source struct {
	*os.File
	ctx  context.Context
	size int64
}

func openSource(ctx context.Context, path string) (source, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return source{}, fmt.Errorf("%s is not a file; %s", path, saveAnew)
	}
	file, err := os.Open(path)
	if err != nil {
		return source{}, err
	}
	return sourceOf(ctx, file)
}

func sourceOf(ctx context.Context, file *os.File) (source, error) {
	info, err := file.Stat()
	if err != nil {
		return source{}, errors.Join(err, file.Close())
	}
	return source{file, ctx, info.Size()}, nil
}

func (s source) Size() int64 { return s.size }

func (s source) ReadAt(b []byte, offset int64) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.File.ReadAt(b, offset)
}
