package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
)

// program is how containerd or the kubelet should run. Their units start this
// binary, which becomes them: so whoever starts a unit gets the right version,
// and the user's text reaches them without passing through systemd's quoting.
type program struct {
	Name string
	Path string
	Env  []string
	// Config is the content of containerd's configuration.
	Config []byte
	// Trust has further CAs, which containerd reads only when it starts.
	Trust  []string
	NodeIP string
	// args are left out of the fingerprint: whoever changes the kubelet's also restarts it.
	args []string
}

// Launch replaces this process with containerd or the kubelet. It returns only on failure.
func (n *Node) Launch(ctx context.Context, name string) error {
	s := n.look(ctx, n.ReadDesired())
	var p program
	var err error
	switch name {
	case "containerd":
		if p, err = s.containerdProgram(ctx); err == nil {
			err = errors.Join(s.machine.Disk.Write(paths.Containerd, p.Config, 0o600),
				s.machine.Disk.Write(trustDir+"/ca_certs.pem", []byte(strings.Join(p.Trust, "")), 0o600))
		}
	case "kubelet":
		if s.State.Restore.HoldsKubelet() {
			return errors.New("the kubelet is held until the restore is through")
		}
		if s.EtcdDataLost() {
			return errors.New("the kubelet is held, because etcd's data is gone; see `kairos-kubeadm status`")
		}
		if s.Address.NoAddress() {
			return errors.New("the kubelet waits for its address: " + s.Address.Missing)
		}
		// The kubelet must not depend on the service for what it needs first.
		if err := errors.Join(s.prepareHost(ctx), s.guardBoot(ctx)); err != nil {
			n.log.Warn(err)
		}
		p, err = s.kubeletProgram(ctx)
	default:
		err = errors.New("only containerd and kubelet are launched")
	}
	if err != nil {
		return err
	}
	if err := s.machine.Disk.Write(filepath.Join(paths.Launched, p.Name), []byte(p.stamp(strconv.Itoa(s.machine.Programs.PID()))), 0o600); err != nil {
		n.log.Warn(err)
	}
	return fmt.Errorf("start %s: %w", p.Path, s.machine.Programs.Become(p.Path, p.args, p.Env))
}

func (p program) stamp(pid string) string { return pid + " " + fingerprint.Of(p) }

// observeUnit compares a unit's process with p. failure is why p could not be worked out.
func (s *Node) observeUnit(ctx context.Context, name string, p program, failure error) plan.Unit {
	unit, err := s.units().Show(ctx, name)
	if err = errors.Join(err, failure); err != nil {
		return plan.Unit{Error: err.Error()}
	}
	// The launcher writes its stamp before it becomes the program, so read them in the other order.
	running := s.machine.Disk.Content("/proc/" + unit.PID + "/comm")
	stamp := s.machine.Disk.Content(filepath.Join(paths.Launched, p.Name))
	return plan.Unit{
		Wanted:   machine.Known(unit.Wanted),
		Outdated: strings.TrimSpace(string(running)) == p.Name && string(stamp) != p.stamp(unit.PID),
	}
}

// ensureUnit starts a unit, or restarts it if it is outdated.
func (s *Node) ensureUnit(ctx context.Context, name string, unit plan.Unit) error {
	start := s.units().Start
	if unit.Outdated {
		start = s.units().Restart
	}
	return s.withLastError(ctx, name, start(ctx, name))
}

// withLastError adds what a unit has said about its own failure.
func (s *Node) withLastError(ctx context.Context, unit string, err error) error {
	if err == nil {
		return nil
	}
	if said := s.units().LastError(ctx, unit); said != "" {
		return fmt.Errorf("%w; it last said: %s", err, said)
	}
	return err
}
