package store

import (
	"context"
	"encoding/json"

	"kairos-kubeadm/internal/machine"
)

// Note is a record that lasts for one boot.
type Note[T any] struct {
	Disk machine.Disk
	Path string
}

// Read returns the record.
func (n Note[T]) Read() (value T, err error) {
	data, err := n.Disk.ReadFile(n.Path)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// Write replaces the record.
func (n Note[T]) Write(value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return n.Disk.Write(n.Path, data, 0o600)
}

// Claim marks the caller as being at work on what the note is about, until release or the end of its process.
func (n Note[T]) Claim(ctx context.Context) (release func(), err error) {
	return n.Disk.AwaitLock(ctx, n.Path+".lock")
}

// Claimed reports whether any process is.
func (n Note[T]) Claimed() bool { return n.Disk.Locked(n.Path + ".lock") }
