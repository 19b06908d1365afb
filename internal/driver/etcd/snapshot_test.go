package etcd

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kairos-kubeadm/internal/machine/linux"
)

func TestOnlyAWholeSnapshotVerifies(t *testing.T) {
	summed := func(data string) string {
		sum := sha256.Sum256([]byte(data))
		return data + string(sum[:])
	}
	data := strings.Repeat("page", 1024)
	whole := summed(data)
	for name, content := range map[string]string{
		"whole": whole, "empty": "", "no data": summed(""), "no checksum": data, "cut short": whole[:len(whole)-1], "changed": "P" + whole[1:],
	} {
		path := filepath.Join(t.TempDir(), "snapshot.db")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Verify(linux.Disk, path); (err == nil) != (name == "whole") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
