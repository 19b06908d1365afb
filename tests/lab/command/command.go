// Package command runs the programs that the lab drives.
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Output runs cmd and returns its standard output, also when it fails.
// The error holds the arguments and the end of what was printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", strings.Join(cmd.Args, " "), err, tail(&stdout), tail(&stderr))
	}
	return stdout.String(), nil
}

// CancelAsGroup makes the end of cmd's context end its children too.
func CancelAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
}

// Run runs a program for its effect.
func Run(ctx context.Context, name string, args ...string) error {
	_, err := Output(exec.CommandContext(ctx, name, args...))
	return err
}

// Go runs the go command in dir, without cgo, and returns its trimmed output.
func Go(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	out, err := Output(cmd)
	return strings.TrimSpace(out), err
}

// Module is where a downloaded Go module lies.
type Module struct{ Dir, GoMod string }

// Download fetches a Go module, given with its version. dir must not be in the checkout, whose go.sum would change.
func Download(ctx context.Context, dir, release string) (module Module, err error) {
	out, err := Go(ctx, dir, "mod", "download", "-json", release)
	if err == nil {
		err = json.Unmarshal([]byte(out), &module)
	}
	return module, err
}

func tail(b *bytes.Buffer) []byte {
	return b.Bytes()[max(0, b.Len()-4000):]
}
