package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"kairos-kubeadm/tests/lab/command"
)

// disk is a node's persistent partition: an ext4 image in the node's directory, which takes only the room that is used.
type disk struct{ dir string }

func (d disk) image() string      { return filepath.Join(d.dir, "disk.img") }
func (d disk) mountPoint() string { return filepath.Join(d.dir, "disk") }

func (d disk) format(ctx context.Context) error {
	return makeExt4(ctx, d.image(), "12G", "-E", "lazy_itable_init=1,lazy_journal_init=1")
}

func makeExt4(ctx context.Context, path, size string, options ...string) error {
	// A new file reads as zeros, which the lazy options rely on.
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return command.Run(ctx, "mkfs.ext4", append(options, "-q", path, size)...)
}

// mount replays the journal, as a boot does.
func (d disk) mount(ctx context.Context) error {
	return command.Run(ctx, "mount", "-o", "loop,noinit_itable", d.image(), d.mountPoint())
}

// cut loses what was written and not synced. Every later access fails, until the next mount.
func (d disk) cut() error {
	const (
		shutDown   = 0x8004587d // EXT4_IOC_SHUTDOWN
		noLogFlush = 2          // EXT4_GOING_FLAGS_NOLOGFLUSH
	)
	dir, err := os.Open(d.mountPoint())
	if err != nil {
		return err
	}
	defer dir.Close()
	// Were the disk not mounted, the order would go to the host's own file system.
	var own, host unix.Stat_t
	if err := errors.Join(unix.Fstat(int(dir.Fd()), &own), unix.Stat(d.dir, &host)); err != nil {
		return err
	}
	if own.Dev == host.Dev {
		return fmt.Errorf("no disk is mounted at %s", d.mountPoint())
	}
	return unix.IoctlSetPointerInt(int(dir.Fd()), shutDown, noLogFlush)
}

// unmount returns once nothing holds the file system, since a new mount would otherwise get the same one back.
func (d disk) unmount(ctx context.Context) error {
	if err := unmount(d.mountPoint()); err != nil || !exists(d.image()) {
		return err
	}
	return Poll(ctx, time.Minute, 20*time.Millisecond, func() error {
		loops, err := command.Output(exec.CommandContext(ctx, "losetup", "--associated", d.image()))
		if err == nil && loops != "" {
			err = fmt.Errorf("the disk is still in use: %s", loops)
		}
		return err
	})
}

// unmount takes a directory that is no mount point, or is missing, as done.
func unmount(dir string) error {
	if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil && !errors.Is(err, syscall.EINVAL) && !os.IsNotExist(err) {
		return fmt.Errorf("unmount %s: %w", dir, err)
	}
	return nil
}
