package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/utils/atomicfile"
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
	s := n.look(ctx, ReadDesired())
	var p program
	var err error
	switch name {
	case "containerd":
		if p, err = s.containerdProgram(ctx); err == nil {
			err = errors.Join(atomicfile.Write(paths.Containerd, p.Config, 0o600),
				atomicfile.Write(trustDir+"/ca_certs.pem", []byte(strings.Join(p.Trust, "")), 0o600))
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
	if err := atomicfile.Write(filepath.Join(paths.Launched, p.Name), []byte(p.stamp(strconv.Itoa(os.Getpid()))), 0o600); err != nil {
		n.log.Warn(err)
	}
	// The user's values go in place of the unit's, since the first of two would win.
	env := slices.DeleteFunc(os.Environ(), func(inherited string) bool {
		name, _, _ := strings.Cut(inherited, "=")
		return slices.ContainsFunc(p.Env, func(own string) bool { return strings.HasPrefix(own, name+"=") })
	})
	return fmt.Errorf("start %s: %w", p.Path, syscall.Exec(p.Path, append([]string{p.Path}, p.args...), append(env, p.Env...)))
}

func (p program) stamp(pid string) string { return pid + " " + fingerprint.Of(p) }

// observeUnit compares a unit's process with p. failure is why p could not be worked out.
func observeUnit(ctx context.Context, name string, p program, failure error) plan.Unit {
	unit, err := systemd.Show(ctx, name)
	if err = errors.Join(err, failure); err != nil {
		return plan.Unit{Error: err.Error()}
	}
	// The launcher writes its stamp before it becomes the program, so read them in the other order.
	running, _ := os.ReadFile("/proc/" + unit.PID + "/comm")
	stamp, _ := os.ReadFile(filepath.Join(paths.Launched, p.Name))
	return plan.Unit{
		Wanted:   plan.Known(unit.Wanted),
		Outdated: strings.TrimSpace(string(running)) == p.Name && string(stamp) != p.stamp(unit.PID),
	}
}

// ensureUnit starts a unit, or restarts it if it is outdated.
func ensureUnit(ctx context.Context, name string, unit plan.Unit) error {
	start := systemd.Start
	if unit.Outdated {
		start = systemd.Restart
	}
	return withLastError(ctx, name, start(ctx, name))
}

// withLastError adds what a unit has said about its own failure.
func withLastError(ctx context.Context, unit string, err error) error {
	if err == nil {
		return nil
	}
	if said := systemd.LastError(ctx, unit); said != "" {
		return fmt.Errorf("%w; it last said: %s", err, said)
	}
	return err
}
