package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/tests/lab/cache"
)

// site names everything that a lab has on the host, so that any process can find and remove it.
type site struct {
	name Name
	dir  string
}

func siteOf(name Name) (site, error) {
	if name != Test && name != Demo {
		return site{}, fmt.Errorf("there is no lab %q, only %s and %s", name, Test, Demo)
	}
	root, err := cache.Root()
	return site{name: name, dir: filepath.Join(root, "labs", string(name))}, err
}

func (s site) nodeDir(node string) string { return filepath.Join(s.dir, "nodes", node) }

// hub is the network namespace of the bridge.
func (s site) hub() string { return "kairos-" + string(s.name) }

// id names a node's container, cgroup and network namespace.
func (s site) id(node string) string { return s.hub() + "-" + node }

func (s site) runc(args ...string) []string {
	return append([]string{"--root", filepath.Join(s.dir, "runc")}, args...)
}

func (s site) remove(ctx context.Context) error {
	if err := s.stopKeeper(); err != nil {
		return err
	}
	nodes, err := os.ReadDir(filepath.Join(s.dir, "nodes"))
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	var errs []error
	for _, node := range nodes {
		errs = append(errs, s.powerOff(ctx, node.Name()))
	}
	if err := errors.Join(append(errs, s.removeSticks(ctx), deleteNamespace(ctx, s.hub()))...); err != nil {
		return err
	}
	return os.RemoveAll(s.dir)
}

// powerOff undoes as much of a power-on as has happened.
func (s site) powerOff(ctx context.Context, node string) error {
	if err := s.unplug(ctx, node); err != nil {
		return err
	}
	if err := errors.Join(s.removeContainer(ctx, node), s.killQEMU(node), s.waitForQEMU(ctx, node, time.Minute)); err != nil {
		return err
	}
	dir := s.nodeDir(node)
	return errors.Join(unmount(filepath.Join(dir, "root")), disk{dir}.unmount(ctx), deleteNamespace(ctx, s.id(node)))
}

// recordedProcess reads a process ID from a file. The number may since have gone to another program, so it
// returns 0 unless the process has these arguments.
func recordedProcess(file string, args ...string) int {
	recorded, _ := os.ReadFile(file)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(recorded)))
	cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !strings.Contains(string(cmdline), "\x00"+strings.Join(args, "\x00")+"\x00") {
		return 0
	}
	return pid
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
