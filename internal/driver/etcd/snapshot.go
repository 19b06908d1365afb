package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"kairos-kubeadm/utils/atomicfile"
)

const snapshotTimeout = 15 * time.Minute

// Snapshot saves the first member's data at path, in the form that `etcdutl
// snapshot restore` reads, and verifies the saved file. A bad one is not kept.
func (c *Cluster) Snapshot(ctx context.Context, path string) error {
	err := c.at(ctx, c.urls[0], snapshotTimeout, func(ctx context.Context, client *clientv3.Client) error {
		stream, err := client.Snapshot(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = stream.Close() }()
		return atomicfile.WriteFrom(path, stream, 0o600)
	})
	if err != nil {
		return fmt.Errorf("take an etcd snapshot: %w", err)
	}
	if err := Verify(path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Verify checks a snapshot file against the SHA-256 that etcd puts at its end.
func Verify(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, max(0, info.Size()-sha256.Size)); err != nil {
		return err
	}
	sum, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	if info.Size() <= sha256.Size || !bytes.Equal(sum, hash.Sum(nil)) {
		return fmt.Errorf("etcd snapshot %s does not match its checksum", path)
	}
	return nil
}
