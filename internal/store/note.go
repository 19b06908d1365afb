package store

import (
	"encoding/json"

	"kairos-kubeadm/internal/machine"
)

// Note is a record that lasts for one boot, in a file at this path.
type Note[T any] string

// Read returns the record.
func (n Note[T]) Read(disk machine.Disk) (value T, err error) {
	data, err := disk.ReadFile(string(n))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// Write replaces the record.
func (n Note[T]) Write(disk machine.Disk, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return disk.Write(string(n), data, 0o600)
}
