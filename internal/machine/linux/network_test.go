package linux

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestOnlyItsOwnerCanOpenASocket(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	path := filepath.Join(t.TempDir(), "socket")
	// The second finds the first in its way, as after a kill.
	for range 2 {
		listener, err := Network{}.Listen(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("got %v, %v", info, err)
		}
	}
}
