package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
)

// fakeSystemctl keeps in a file whether the service runs. It needs no other program, so PATH can hide the real one.
const fakeSystemctl = `#!/bin/sh
case $1 in
stop) printf stopped ;;
start | restart) printf running ;;
esac >"${0%/*}/service"
`

const commandDirVariable = "TEST_COMMAND_DIR"

func claimsIn(dir string) claims {
	return claims{machine: linux.Machine, lock: dir + "/lock", gate: dir + "/gate", unit: dir + "/service", status: dir + "/status"}
}

// beCommand is a process like `reset`, which is at work until its standard input ends.
func beCommand(dir string) {
	err := claimsIn(dir).forCommand(context.Background(), func() error {
		fmt.Println("at work")
		_, _ = io.Copy(io.Discard, os.Stdin)
		fmt.Println("nearly through")
		return nil
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func TestServiceGoesOnHoweverACommandEnds(t *testing.T) {
	if dir := os.Getenv(commandDirVariable); dir != "" {
		beCommand(dir)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"-test.run=^" + t.Name() + "$"}
	for _, tt := range []struct {
		name     string
		strike   func(command *os.Process, output io.Closer) error
		finishes bool
	}{
		{"undisturbed", func(*os.Process, io.Closer) error { return nil }, true},
		{"a hang-up", func(command *os.Process, _ io.Closer) error { return command.Signal(syscall.SIGHUP) }, true},
		{"a closed output", func(_ *os.Process, output io.Closer) error { return output.Close() }, true},
		{"a kill", func(command *os.Process, _ io.Closer) error { return command.Kill() }, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			dir := t.TempDir()
			files := claimsIn(dir)
			must(os.WriteFile(filepath.Join(dir, "systemctl"), []byte(fakeSystemctl), 0o700))
			must(errors.Join(os.WriteFile(files.unit, []byte("running"), 0o600), os.WriteFile(files.status, nil, 0o600)))

			command := exec.CommandContext(t.Context(), self, args...)
			command.Env, command.Stderr = []string{"PATH=" + dir, commandDirVariable + "=" + dir}, os.Stderr
			input, err := command.StdinPipe()
			must(err)
			output, err := command.StdoutPipe()
			must(err)
			must(command.Start())
			_, err = bufio.NewReader(output).ReadString('\n')
			must(err)

			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
				defer cancel()
				if _, err := files.forService(ctx); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("the service does not wait for the command: %v", err)
				}
			})

			must(errors.Join(tt.strike(command.Process, output), input.Close()))
			if err := command.Wait(); (err == nil) != tt.finishes {
				t.Errorf("the command ended with %v", err)
			}
			if service, _ := os.ReadFile(files.unit); string(service) != "running" {
				t.Errorf("the service is left %s", service)
			}
			if linux.Disk.Exists(files.status) != machine.No {
				t.Error("the status from before the command is left")
			}
			release, err := files.forService(t.Context())
			must(err)
			release()
		})
	}
}

func TestSecondServiceIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := claimsIn(t.TempDir())
		release, err := files.forService(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer release()
		if _, err := files.forService(t.Context()); !errors.Is(err, machine.ErrLocked) {
			t.Errorf("got %v", err)
		}
	})
}
