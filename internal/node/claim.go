package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/utils/atomicfile"
	"kairos-kubeadm/utils/retry"
)

// ErrBusy says that the service, or a reset, is at work on this node.
var ErrBusy = errors.New("the service or a reset is already at work on this node")

// claims are the files through which the service and the commands take turns at the node.
// The locks end with their process, however that ends.
type claims struct {
	// lock is held by whoever changes the node.
	lock string
	// gate is held by a command, to keep the service from the lock.
	gate         string
	unit, status string
}

var nodeClaims = claims{lock: paths.ServiceLock, gate: paths.Run + "/gate", unit: paths.Units + "/" + systemd.Service, status: paths.Status}

// Claim makes the service the only process that changes the node, until release. It waits for a command that is at work.
func Claim(ctx context.Context) (release func(), err error) { return nodeClaims.forService(ctx) }

// Claimed reports whether the service, or a reset, is at work.
func Claimed() bool {
	if exists(nodeClaims.lock) != plan.Yes {
		return false
	}
	file, err := lockFile(nodeClaims.lock, syscall.LOCK_SH)
	_ = file.Close()
	return errors.Is(err, ErrBusy)
}

// withoutService does a command's work while the service waits. From here on a lost terminal does not end the process.
func withoutService(ctx context.Context, work func() error) error {
	return nodeClaims.forCommand(ctx, work)
}

func (c claims) forService(ctx context.Context) (release func(), err error) {
	for {
		leaveGate, err := awaitLock(ctx, c.gate)
		if err == nil {
			defer leaveGate()
			return awaitLock(ctx, c.lock)
		}
		if ctx.Err() != nil || !errors.Is(err, ErrBusy) {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
}

func (c claims) forCommand(ctx context.Context, work func() error) error {
	// The work may itself cut the connection, by giving up the floating address. Child processes inherit this.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	openGate, err := awaitLock(ctx, c.gate)
	if err != nil {
		return err
	}
	defer openGate()
	if exists(c.unit) == plan.Yes {
		// Restarted, not stopped: it waits at the gate, and so needs nobody to start it when this process is killed.
		if err := systemd.Restart(ctx, systemd.Service); err != nil {
			return fmt.Errorf("interrupt the service: %w", err)
		}
	}
	release, err := awaitLock(ctx, c.lock)
	if err != nil {
		return err
	}
	defer release()
	// It is about to be out of date.
	if err := atomicfile.Remove(c.status); err != nil {
		return err
	}
	return work()
}

// awaitLock outwaits those who hold a lock for an instant, as Claimed does.
func awaitLock(ctx context.Context, path string) (release func(), err error) {
	var file *os.File
	err = retry.Until(ctx, time.Second, 20*time.Millisecond, func(context.Context) (err error) {
		file, err = lockFile(path, syscall.LOCK_EX)
		return err
	})
	return func() { _ = file.Close() }, err
}

func lockFile(path string, how int) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, ErrBusy
	}
	return file, nil
}
