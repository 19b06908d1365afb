package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"kairos-kubeadm/internal/base/lossless"
	"kairos-kubeadm/utils/atomicfile"
)

type record = lossless.Record[State]

// assignedWhole are the records that are held by value, and of which a changed one is a new one.
var assignedWhole = [][]string{
	{"archives"}, {"intent", "cluster"}, {"member", "applied"}, {"member", "joinSecrets"}, {"member", "addons"}, {"member", "gitops"},
}

// Load reads the state at path. A node that has none has the zero state.
func Load(path string) (State, error) {
	stored, err := read(path)
	return stored.Value, err
}

func read(path string) (stored record, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	if err != nil {
		return record{}, err
	}
	// The format comes first, since a later one may not decode at all.
	var header struct{ Format int }
	if err := json.Unmarshal(data, &header); err != nil || header.Format < 1 {
		return record{}, fmt.Errorf("%s is damaged; move it away, and the node is adopted again as it is", path)
	}
	if header.Format > Format {
		return record{}, fmt.Errorf("%s has format %d and this release knows only %d; boot the newer image again", path, header.Format, Format)
	}
	if err := stored.Decode(data); err != nil {
		return record{}, fmt.Errorf("%s is damaged (%w); move it away, and the node is adopted again as it is", path, err)
	}
	return stored, nil
}

// Update changes the state at path, and returns when that is on disk.
// Fields of a later release stay for as long as the record that holds them.
func Update(path string, change func(*State)) error {
	stored, err := read(path)
	if err != nil {
		return err
	}
	change(&stored.Value)
	if stored.Value.Format == 0 {
		// A reset or a restore has put a new state in its place.
		stored.Replaces()
	}
	for _, keys := range assignedWhole {
		stored.Replaces(keys...)
	}
	stored.Value.Format = Format
	encoded, err := stored.Encode()
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(json.RawMessage(encoded), "", "  ")
	if err != nil {
		return err
	}
	// Made here, so that a missing parent does not also become private.
	if err := os.MkdirAll(filepath.Dir(filepath.Dir(path)), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}
