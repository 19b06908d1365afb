// Package boltdb checks the database files of etcd and containerd.
package boltdb

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	berrors "go.etcd.io/bbolt/errors"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/crash"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// CheckCommand is the hidden command that prints Check's finding. bbolt ends the process on some damage, so it gets one of its own.
const CheckCommand = "check-database"

// Check is what is wrong with a database, or "". It fails if that cannot be told, as while a program has the file open.
// Each of buckets must hold something.
func Check(disk machine.Disk, path string, buckets ...string) (damage string, err error) {
	// A read that fails in bbolt's map would look like damage.
	if size, err := readThrough(disk, path); err != nil {
		return "", err
	} else if size == 0 {
		return "it is empty", nil
	}
	database, err := bbolt.Open(path, 0o400, &bbolt.Options{ReadOnly: true, Timeout: time.Second, OpenFile: func(path string, _ int, _ fs.FileMode) (*os.File, error) {
		return disk.Mappable(path)
	}})
	if _, ofTheMachine := errors.AsType[syscall.Errno](err); ofTheMachine || errors.Is(err, berrors.ErrTimeout) {
		return "", err
	} else if err != nil {
		return err.Error(), nil
	}
	defer func() { _ = database.Close() }()
	err = database.View(func(tx *bbolt.Tx) error {
		for fault := range tx.Check() {
			damage = cmp.Or(damage, fault.Error())
		}
		for _, name := range buckets {
			if bucket := tx.Bucket([]byte(name)); damage == "" && (bucket == nil || bucket.Stats().KeyN == 0) {
				damage = "it holds no data"
			}
		}
		return nil
	})
	return damage, err
}

func readThrough(disk machine.Disk, path string) (size int64, err error) {
	file, err := disk.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	return io.Copy(io.Discard, file)
}

// HeldOpen is a path that still leads to a deleted database which a running program has open, or "".
func HeldOpen(disk machine.Disk, path string) string {
	for _, maps := range disk.Glob("/proc/[0-9]*/maps") {
		if !bytes.Contains(disk.Content(maps), []byte(path+" (deleted)")) {
			continue
		}
		process := filepath.Dir(maps)
		for _, info := range disk.Glob(process + "/fdinfo/*") {
			// etcd locks its log files in another way.
			if bytes.Contains(disk.Content(info), []byte("FLOCK")) {
				return filepath.Join(process, "fd", filepath.Base(info))
			}
		}
	}
	return ""
}

var crashed = regexp.MustCompile(`(?m)^(panic: |unexpected fault address ).*`)

// Examine is Check in a process of its own.
func Examine(ctx context.Context, m machine.Machine, path string, buckets ...string) (damage string, err error) {
	out, err := m.Programs.Run(ctx, command.Command{Name: paths.Binary, Args: append([]string{CheckCommand, path}, buckets...), Timeout: 15 * time.Minute})
	if failed, ran := errors.AsType[*command.Error](err); ran && crashed.MatchString(failed.Stderr) {
		out, err = crashed.FindString(failed.Stderr), nil
	}
	if err != nil {
		return "", fmt.Errorf("check %s: %w", path, err)
	}
	first, _, _ := strings.Cut(out, "\n")
	return crash.Plain(first), nil
}
