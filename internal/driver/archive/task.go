package archive

import (
	"context"
	"errors"
	"time"

	"kairos-kubeadm/internal/base/lossless"
	"kairos-kubeadm/internal/machine"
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
func (t Task) Failure(disk machine.Disk) Failure { return t.stored(disk).Value }

func (t Task) stored(disk machine.Disk) (failure lossless.Record[Failure]) {
	data := disk.Content(string(t) + ".json")
	_ = failure.Decode(data)
	return failure
}

// Record notes an outcome.
func (t Task) Record(disk machine.Disk, outcome error) error {
	if outcome == nil {
		return disk.Remove(string(t) + ".json")
	}
	failure := t.stored(disk)
	failure.Value = Failure{Error: outcome.Error(), At: time.Now(), Count: failure.Value.Count + 1}
	data, err := failure.Encode()
	if err != nil {
		return err
	}
	return disk.Write(string(t)+".json", data, 0o600)
}

// Claim waits up to limit for a turn, which lasts until release or the end of the process.
func (t Task) Claim(ctx context.Context, disk machine.Disk, limit time.Duration) (release func(), err error) {
	err = retry.Until(ctx, limit, 50*time.Millisecond, func(ctx context.Context) (err error) {
		release, err = disk.AwaitLock(ctx, string(t)+".lock")
		return err
	})
	if err != nil {
		return nil, ErrBusy
	}
	return release, nil
}

// Running reports whether the task is claimed.
func (t Task) Running(disk machine.Disk) bool { return disk.Locked(string(t) + ".lock") }
