// Package linux is the real machine. Its methods are described where package machine names them.
package linux

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// Disk is this computer's.
var Disk = machine.Disk{Files: Files{}}

// Machine is this computer.
var Machine = machine.Machine{Disk: Disk, Programs: Programs{}, Network: Network{}, Jitter: rand.N[time.Duration]}

// Under is a disk on which dir stands for "/".
func Under(dir string) machine.Disk { return machine.Disk{Files: Files{Root: dir}} }

// Programs are the real ones.
type Programs struct{}

func (Programs) Run(ctx context.Context, c command.Command) (string, error) { return c.Run(ctx) }

func (Programs) Find(name string) (string, error) { return exec.LookPath(name) }

func (Programs) SearchIn(path string) { _ = os.Setenv("PATH", path) }

func (Programs) Getenv(name string) string { return os.Getenv(name) }

func (Programs) PID() int { return os.Getpid() }

func (Programs) Become(path string, args, env []string) error {
	// Of two with one name, the first would win.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.ContainsFunc(env, func(own string) bool { return strings.HasPrefix(own, name+"=") })
	})
	return syscall.Exec(path, append([]string{path}, args...), append(inherited, env...))
}
