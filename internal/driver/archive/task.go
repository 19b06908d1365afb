package archive

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"kairos-kubeadm/internal/base/lossless"
	"kairos-kubeadm/utils/atomicfile"
	"kairos-kubeadm/utils/retry"
)

const (
	firstPause   = 30 * time.Second
	longestPause = 30 * time.Minute
)

// Task is work that the service and the commands take turns at. It is the
// path, without an ending, of the files that say who is at it and how it last went.
type Task string

// ErrBusy says that another process is at a task.
var ErrBusy = errors.New("another process is at the same work; try again when it has finished")

// Claim waits up to limit for a turn, which lasts until release or the end of the process.
func (t Task) Claim(ctx context.Context, limit time.Duration) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(string(t)), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(string(t)+".lock", os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if retry.Until(ctx, limit, 50*time.Millisecond, func(context.Context) error {
		return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}) != nil {
		return nil, errors.Join(ErrBusy, file.Close())
	}
	return func() { _ = file.Close() }, nil
}

// Running reports whether the task is claimed.
func (t Task) Running() bool {
	file, err := os.Open(string(t) + ".lock")
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

// Failure is a task's last outcome. It is zero after a success.
type Failure struct {
	Error string    `json:"error"`
	At    time.Time `json:"at"`
	// Count is that of the failures in a row.
	Count int `json:"count"`
}

// Paused reports whether it is too soon to try again. A clock that was set back ends the pause.
func (f Failure) Paused(now time.Time) bool {
	since := now.Sub(f.At)
	return f.Count > 0 && since >= 0 && since < retry.Backoff(f.Count, firstPause, longestPause)
}

// Failure reads the last outcome.
func (t Task) Failure() Failure { return t.stored().Value }

func (t Task) stored() (failure lossless.Record[Failure]) {
	data, _ := os.ReadFile(string(t) + ".json")
	_ = failure.Decode(data)
	return failure
}

// Record notes an outcome.
func (t Task) Record(outcome error) error {
	if outcome == nil {
		return atomicfile.Remove(string(t) + ".json")
	}
	failure := t.stored()
	failure.Value = Failure{Error: outcome.Error(), At: time.Now(), Count: failure.Value.Count + 1}
	data, err := failure.Encode()
	if err != nil {
		return err
	}
	return atomicfile.Write(string(t)+".json", data, 0o600)
}
