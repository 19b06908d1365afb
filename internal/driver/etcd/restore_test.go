//go:build e2e

package etcd

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/lab/image"
	"kairos-kubeadm/utils/atomicfile"
)

// TestRestoreWithRealTools runs each minor's own tool and server, on loopback.
func TestRestoreWithRealTools(t *testing.T) {
	for _, tag := range []string{"3.5.24-0", "3.6.5-0"} {
		t.Run(tag, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			server, err := image.Etcd(t.Context(), tag)
			check(err)
			tool, err := image.RestoreTool(t.Context(), tag)
			check(err)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			dir := t.TempDir()

			old := serveForRestore(t, server, "old", filepath.Join(dir, "old"), loopbackURL(t))
			before, err := old.Put(ctx, "key", "kept")
			check(err)
			restore := Restore{Snapshot: filepath.Join(dir, "snapshot"), DataDir: filepath.Join(dir, "new"), Name: "new", PeerURL: loopbackURL(t), Token: "fresh", Age: time.Hour}
			stream, err := old.Snapshot(ctx)
			check(err)
			check(errors.Join(atomicfile.WriteFrom(restore.Snapshot, stream, 0o600), Verify(linux.Disk, restore.Snapshot)))
			after, err := old.Put(ctx, "key", "lost")
			check(err)

			if out, err := exec.CommandContext(ctx, tool, restore.Args()...).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			restored := serveForRestore(t, server, restore.Name, restore.DataDir, restore.PeerURL)
			got, err := restored.Get(ctx, "key")
			check(err)
			if len(got.Kvs) != 1 || string(got.Kvs[0].Value) != "kept" {
				t.Errorf("the restored data is %v", got.Kvs)
			}
			if want := before.Header.Revision + 1_036_000_000; got.Header.Revision != want || got.Header.ClusterId == before.Header.ClusterId {
				t.Errorf("got %v, want revision %d and another cluster ID", got.Header, want)
			}
			if event := <-restored.Watch(ctx, "key", clientv3.WithRev(after.Header.Revision)); !errors.Is(event.Err(), rpctypes.ErrCompacted) {
				t.Errorf("a watcher from before the restore got %v, want to be told to list anew", event.Err())
			}
		})
	}
}

func loopbackURL(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return "http://" + listener.Addr().String()
}

func serveForRestore(t *testing.T, program, name, dataDir, peerURL string) *clientv3.Client {
	t.Helper()
	clientURL := loopbackURL(t)
	cmd := exec.CommandContext(t.Context(), program, "--name", name, "--data-dir", dataDir, "--log-level", "fatal",
		"--listen-client-urls", clientURL, "--advertise-client-urls", clientURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", name+"="+peerURL)
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{clientURL}, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}
