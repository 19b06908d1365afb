package concern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
)

// Unit is a systemd unit that we launch.
type Unit struct {
	// Wanted says that systemd runs it or is about to.
	Wanted machine.Answer
	// Outdated says that it runs with another binary, environment or configuration than it should.
	Outdated bool
	// Error is why it does not answer.
	Error string
}

// Program is how containerd or the kubelet should run. Their units start this
// binary, which becomes them: so whoever starts a unit gets the right version,
// and the user's text reaches them without passing through systemd's quoting.
type Program struct {
	Name string
	Path string
	Env  []string
	// Config is the content of containerd's configuration.
	Config []byte
	// Trust has further CAs, which containerd reads only when it starts.
	Trust  []string
	NodeIP string
	// Args are left out of the fingerprint: whoever changes the kubelet's also restarts it.
	Args []string `json:"-"`
}

func (p Program) stamp(pid string) string { return pid + " " + fingerprint.Of(p) }

// AsLaunched is the node as a unit's launcher sees it. That cannot ask the cluster, and so may accept a file that the service refuses.
func (n *Node) AsLaunched() *Node {
	launched := *n
	launched.Config = *cmp.Or(n.LaunchConfig, &n.Config)
	return &launched
}

// ObserveUnit compares a unit's process with p. failure is why p could not be worked out.
func (n *Node) ObserveUnit(ctx context.Context, name string, p Program, failure error) Unit {
	unit, err := n.Units().Show(ctx, name)
	if err = errors.Join(err, failure); err != nil {
		return Unit{Error: err.Error()}
	}
	// The launcher writes its stamp before it becomes the program, so read them in the other order.
	running := n.Disk.Content("/proc/" + unit.PID + "/comm")
	stamp := n.Disk.Content(filepath.Join(paths.Launched, p.Name))
	return Unit{
		Wanted:   machine.Known(unit.Wanted),
		Outdated: strings.TrimSpace(string(running)) == p.Name && string(stamp) != p.stamp(unit.PID),
	}
}

// Launched says whether a program has been started in this boot.
func (n *Node) Launched(name string) machine.Answer {
	return n.Disk.Exists(filepath.Join(paths.Launched, name))
}

// EnsureUnit starts a unit, or restarts it if it is outdated.
func (n *Node) EnsureUnit(ctx context.Context, name string, unit Unit) error {
	start := n.Units().Start
	if unit.Outdated {
		start = n.Units().Restart
	}
	return n.WithLastError(ctx, name, start(ctx, name))
}

// WithLastError adds what a unit has said about its own failure.
func (n *Node) WithLastError(ctx context.Context, unit string, err error) error {
	if err == nil {
		return nil
	}
	if said := n.Units().LastError(ctx, unit); said != "" {
		return fmt.Errorf("%w; it last said: %s", err, said)
	}
	return err
}

// Become replaces this process with a program. It returns only on failure.
func (n *Node) Become(p Program) error {
	if err := n.Disk.Write(filepath.Join(paths.Launched, p.Name), []byte(p.stamp(strconv.Itoa(n.Programs.PID()))), 0o600); err != nil {
		n.Log.Warn(err)
	}
	return fmt.Errorf("start %s: %w", p.Path, n.Programs.Become(p.Path, p.Args, p.Env))
}
