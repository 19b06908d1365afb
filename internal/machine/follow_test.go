package machine_test

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/internal/machine"
)

func TestEachChangeIsSyncedOnceAndBeforeItsDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		var synced []string
		disk := machine.Disk{Files: spy{synced: func(path string) error {
			synced = append(synced, path)
			return nil
		}}}
		stop := disk.Follow("pki")
		passes := func() {
			<-time.After(150*time.Millisecond + 1)
			synctest.Wait()
		}
		passes()
		err := errors.Join(os.MkdirAll("pki/below", 0o700), os.WriteFile("pki/key", []byte("half"), 0o600))
		passes()
		// This one comes after the last tick.
		err = errors.Join(err, os.WriteFile("pki/key", []byte("the whole"), 0o600))
		stop()
		if want := []string{"pki/key", "pki", "pki/key"}; err != nil || !slices.Equal(synced, want) {
			t.Errorf("synced %q (%v), want %q", synced, err, want)
		}
	})
}

type flusher struct {
	spy
	flushed *bool
}

func (f flusher) SyncAll() { *f.flushed = true }

func TestEverythingIsFlushedOnlyIfTheLastPassFails(t *testing.T) {
	for _, failure := range []error{nil, os.ErrNotExist, syscall.EIO} {
		var flushed bool
		disk := machine.Disk{Files: flusher{spy{synced: func(string) error { return failure }}, &flushed}}
		if disk.Follow(t.TempDir(), "no-such-directory")(); flushed != errors.Is(failure, syscall.EIO) {
			t.Errorf("after %v, flushed: %t", failure, flushed)
		}
	}
}
