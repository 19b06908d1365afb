package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"kairos-kubeadm/tests/lab/command"
	"kairos-kubeadm/tests/lab/image"
	"kairos-kubeadm/tests/lab/shell"
)

// container is a node under runc.
type container struct {
	*Node
	pid   atomic.Int64 // of its first process; 0 while it is off
	power power
}

func (*container) kind() image.Hardware { return image.Container }

func (c *container) on() bool { return c.pid.Load() != 0 }

func (c *container) procRoot() string { return fmt.Sprintf("/proc/%d/root", c.pid.Load()) }

func (c *container) start(ctx context.Context) error {
	if err := c.disk().mount(ctx); err != nil {
		return err
	}
	if err := c.lab.site.plug(ctx, c.Name, c.Address, !c.BareNetwork); err != nil {
		return err
	}
	if err := c.launch(ctx); err != nil {
		return err
	}
	pid, err := c.lab.site.pidOf(ctx, c.Name)
	if err != nil {
		return err
	}
	c.power.begin()
	c.pid.Store(pid)
	if err := c.showStick(); err != nil {
		return err
	}
	return Poll(ctx, 2*time.Minute, 50*time.Millisecond, func() error {
		if !exists(c.procRoot()) {
			return Fatal(errors.New("its first process ended"))
		}
		_, err := os.Stat(c.procRoot() + "/run/systemd/private")
		return err
	})
}

func (c *container) launch(ctx context.Context) error {
	spec, err := json.Marshal(c.spec())
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.dir, "config.json"), spec, 0o600); err != nil {
		return err
	}
	console, err := os.Create(c.consolePath())
	if err != nil {
		return err
	}
	defer console.Close()
	s := c.lab.site
	cmd := exec.CommandContext(ctx, "runc", s.runc("run", "--detach", "--bundle", c.dir, s.id(c.Name))...)
	cmd.Stdout, cmd.Stderr = console, console
	return cmd.Run()
}

func (c *container) cut() error {
	pid := c.pid.Swap(0)
	if pid == 0 {
		return nil
	}
	// The disk goes first: the end of the node's mounts would flush it.
	if err := c.disk().cut(); err != nil {
		return err
	}
	if err := syscall.Kill(int(pid), syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

func (c *container) shutDown(ctx context.Context) error {
	const powerOff = syscall.Signal(38) // SIGRTMIN+4
	if err := syscall.Kill(int(c.pid.Load()), powerOff); err != nil && !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return c.awaitEnd(ctx)
}

func (c *container) awaitEnd(ctx context.Context) error {
	err := Poll(ctx, 3*time.Minute, 100*time.Millisecond, func() error {
		if exists(c.procRoot()) {
			return errors.New("it is still shutting down")
		}
		return nil
	})
	if err == nil {
		c.ended()
	}
	return err
}

func (c *container) ended() {
	c.pid.Store(0)
	// A shutdown stops every process for a moment. nsenter then stops itself for good, and its dead child would keep the node from ending.
	c.power.lose()
}

func (c *container) run(ctx context.Context, input string, args []string) (string, error) {
	return c.power.during(ctx, func(ctx context.Context) (string, error) {
		cmd := enter(ctx, c.pid.Load(), args)
		cmd.Stdin = strings.NewReader(input)
		// nsenter forks, so cancelling has to end the whole group.
		command.CancelAsGroup(cmd)
		return command.Output(cmd)
	})
}

func enter(ctx context.Context, pid int64, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"-t", strconv.FormatInt(pid, 10), "-m", "-u", "-i", "-n", "-p", "-C", "-r", "-w"}, args...)...)
	cmd.Env = shell.Env
	return cmd
}

func (s site) pidOf(ctx context.Context, node string) (int64, error) {
	out, err := command.Output(exec.CommandContext(ctx, "runc", s.runc("state", s.id(node))...))
	if err != nil {
		return 0, err
	}
	var state struct {
		PID    int64
		Status string
	}
	if err := json.Unmarshal([]byte(out), &state); err != nil {
		return 0, err
	}
	if state.Status != "running" {
		return 0, fmt.Errorf("%s is %s", node, state.Status)
	}
	return state.PID, nil
}

// removeContainer ends a node's container, if it has one.
func (s site) removeContainer(ctx context.Context, node string) error {
	if !exists(filepath.Join(s.dir, "runc", s.id(node))) {
		return nil
	}
	defer keepThawed(s.id(node))()
	// runc waits only ten seconds for the first process to end, and on a busy host that may take longer.
	return Poll(ctx, 3*time.Minute, 100*time.Millisecond, func() error {
		err := command.Run(ctx, "runc", s.runc("delete", "--force", s.id(node))...)
		if err != nil && !strings.Contains(err.Error(), "init still running") {
			return Fatal(err)
		}
		return err
	})
}
