// Package store keeps records on a node's disk and in its cluster. Fields that a later release has added survive a write.
package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"kairos-kubeadm/internal/base/lossless"
	"kairos-kubeadm/internal/machine"
)

// ErrDamaged is in the error for a file that was read, and is no record of any release.
var ErrDamaged = errors.New("is damaged")

// File is a versioned record that outlasts boots.
type File[T any] struct {
	Path string
	// Format is the newest that this release knows. FormatOf is its field in the record, whose JSON name is "format".
	Format   int
	FormatOf func(*T) *int
	// Mending tells an operator what to do if the file is damaged.
	Mending string
	// AssignedWhole are the JSON keys of the parts that are held by value, and of which a changed one is a new one.
	AssignedWhole [][]string
}

// Load reads the record. If there is no file, it is zero.
func (f File[T]) Load(disk machine.Disk) (T, error) {
	var value, zero T
	if err := f.read(disk, func(data []byte) error { return json.Unmarshal(data, &value) }); err != nil {
		return zero, err
	}
	return value, nil
}

func (f File[T]) read(disk machine.Disk, decode func([]byte) error) error {
	data, err := disk.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// The format comes first, since a later one may not decode at all.
	var header struct{ Format int }
	if err := json.Unmarshal(data, &header); err != nil || header.Format < 1 {
		return fmt.Errorf("%s %w; %s", f.Path, ErrDamaged, f.Mending)
	}
	if header.Format > f.Format {
		return fmt.Errorf("%s has format %d and this release knows only %d; boot the newer image again", f.Path, header.Format, f.Format)
	}
	if err := decode(data); err != nil {
		return fmt.Errorf("%s %w (%w); %s", f.Path, ErrDamaged, err, f.Mending)
	}
	return nil
}

// Update changes the record, and returns when that is on disk.
// Fields of a later release stay for as long as the part that holds them.
func (f File[T]) Update(disk machine.Disk, change func(*T)) error {
	var stored lossless.Record[T]
	if err := f.read(disk, stored.Decode); err != nil {
		return err
	}
	change(&stored.Value)
	if *f.FormatOf(&stored.Value) == 0 {
		// A new record has taken its place.
		stored.Replaces()
	}
	for _, keys := range f.AssignedWhole {
		stored.Replaces(keys...)
	}
	*f.FormatOf(&stored.Value) = f.Format
	encoded, err := stored.Encode()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := json.Indent(&text, encoded, "", "  "); err != nil {
		return err
	}
	if bytes.Equal(text.Bytes(), disk.Content(f.Path)) {
		// Flash wears. But a writer that was killed may not have got to its last sync.
		return disk.Sync(filepath.Dir(f.Path))
	}
	// Made here, so that a missing parent does not also become private.
	if err := disk.MakeDirs(filepath.Dir(filepath.Dir(f.Path)), 0o755); err != nil {
		return err
	}
	return disk.Write(f.Path, text.Bytes(), 0o600)
}
