package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"kairos-kubeadm/tests/lab/slots"
)

// standIn is kairos-agent, as far as an update needs it.
func standIn(args []string) error {
	switch {
	case len(args) == 3 && args[0] == "upgrade" && args[1] == "--source":
		description, err := readSource(args[2])
		if err != nil {
			return err
		}
		return withWritableState(func() error { return upgrade(description) })
	case slices.Equal(args, []string{"bootentry", "--select", "fallback"}):
		return os.WriteFile(slots.GrubEnv, []byte(slots.Fallback), 0o644)
	}
	return fmt.Errorf("the lab's kairos-agent does not know %q, only upgrade --source ocifile:PATH|file:PATH and bootentry --select fallback", args)
}

func readSource(source string) ([]byte, error) {
	switch kind, path, _ := strings.Cut(source, ":"); kind {
	case "file":
		return os.ReadFile(path)
	case "ocifile":
		return descriptionIn(path)
	}
	return nil, fmt.Errorf("the source %s has neither the scheme ocifile nor file", source)
}

// descriptionIn reads an archive with the library that the real agent uses.
func descriptionIn(archive string) ([]byte, error) {
	image, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		return nil, err
	}
	root := mutate.Extract(image)
	defer root.Close()
	for files := tar.NewReader(root); ; {
		file, err := files.Next()
		if err != nil {
			return nil, fmt.Errorf("look for %s in %s: %w", slots.Description, archive, err)
		}
		if file.Name == slots.Description {
			return io.ReadAll(files)
		}
	}
}

func withWritableState(change func() error) error {
	const again = syscall.MS_REMOUNT | syscall.MS_BIND
	if err := syscall.Mount("", slots.State, "", again, ""); err != nil {
		return fmt.Errorf("remount %s: %w", slots.State, err)
	}
	return errors.Join(change(), syscall.Mount("", slots.State, "", again|syscall.MS_RDONLY, ""))
}

func upgrade(description []byte) error {
	transition, active := filepath.Join(slots.State, slots.Transition), filepath.Join(slots.State, slots.Active)
	if err := errors.Join(os.WriteFile(transition, description, 0o644), flush(transition)); err != nil {
		return err
	}
	if !exists(passiveMode) {
		if err := move(active, filepath.Join(slots.State, slots.Passive)); err != nil {
			return errors.Join(err, os.Remove(transition))
		}
	}
	for exists(slots.Hold) {
		time.Sleep(100 * time.Millisecond)
	}
	return move(transition, active)
}

func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return flush(filepath.Dir(to))
}

// flush is for one file. The real agent syncs every disk, which here would be those of all nodes and of the host.
func flush(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
