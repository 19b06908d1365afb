// Package boltdb checks the database files of etcd and containerd.
package boltdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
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
func Check(disk machine.Disk, path string) (damage string, err error) {
	if info, err := disk.Stat(path); err != nil {
		return "", err
	} else if info.Size() == 0 {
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
		return nil
	})
	return damage, err
}

var crashed = regexp.MustCompile(`(?m)^(panic: |unexpected fault address ).*`)

// Examine is Check in a process of its own.
func Examine(ctx context.Context, m machine.Machine, path string) (damage string, err error) {
	out, err := m.Programs.Run(ctx, command.Command{Name: paths.Binary, Args: []string{CheckCommand, path}, Timeout: 15 * time.Minute})
	if failed, ran := errors.AsType[*command.Error](err); ran && crashed.MatchString(failed.Stderr) {
		out, err = crashed.FindString(failed.Stderr), nil
	}
	if err != nil {
		return "", fmt.Errorf("check %s: %w", path, err)
	}
	first, _, _ := strings.Cut(out, "\n")
	return crash.Plain(first), nil
}
