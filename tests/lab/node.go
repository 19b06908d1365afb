package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"kairos-kubeadm/tests/lab/image"
)

// Image describes what a node boots.
type Image = image.Image

// Node is one machine. Commands may run in it from any goroutine; the rest belongs to one.
type Node struct {
	Name string
	// Address may be changed while the node is off, also to one beside subnet.OtherHub.
	Address netip.Addr
	// BareNetwork has a container boot with no default route and no name server.
	BareNetwork bool
	// Image becomes the active one at the first PowerOn, and at the next after each change, as in a Kairos upgrade or fallback.
	// What a node installs by itself shows only in Booted.
	Image Image
	// MayBlock lists the reasons for which the node may be Blocked without failing a Wait.
	MayBlock []Reason

	lab        *Lab
	dir        string
	hardware   hardware
	lastStatus string
	observed   time.Time
	boots      atomic.Pointer[[]Boot]

	// switching is held while the power goes on or off, and guards what follows.
	switching sync.Mutex
	installed *Image
	stick     *Stick
}

// hardware is a container or a virtual machine.
type hardware interface {
	kind() image.Hardware
	// start boots the image at the node's root, and returns once systemd runs.
	start(ctx context.Context) error
	on() bool
	// run returns a command's standard output, also when it fails.
	run(ctx context.Context, input string, args []string) (string, error)
	// cut stops everything at once, and loses what was not synced.
	cut() error
	// shutDown returns when systemd has powered the machine off.
	shutDown(ctx context.Context) error
}

func (n *Node) disk() disk   { return disk{n.dir} }
func (n *Node) root() string { return filepath.Join(n.dir, "root") }

func (n *Node) layers(ctx context.Context, i Image) ([]string, error) {
	n.lab.building.Lock()
	defer n.lab.building.Unlock()
	return i.Layers(ctx, n.hardware.kind(), filepath.Join(n.lab.site.dir, "layers"))
}

// BuildImages does ahead of time what the nodes' next PowerOn would, so that it can be timed.
func (l *Lab) BuildImages(ctx context.Context, nodes ...*Node) error {
	for _, n := range nodes {
		if _, err := n.layers(ctx, n.Image); err != nil {
			return err
		}
	}
	return nil
}

// PowerOn boots the nodes together, and returns once systemd runs on each.
func (l *Lab) PowerOn(ctx context.Context, nodes ...*Node) error {
	next, layers := make([]Boot, len(nodes)), make([][]string, len(nodes))
	for i, n := range nodes {
		n.switching.Lock()
		defer n.switching.Unlock()
		if n.On() {
			return fmt.Errorf("%s is already on", n.Name)
		}
		err := n.installImage()
		if err == nil {
			next[i], layers[i], err = n.prepare(ctx)
		}
		if err != nil {
			return err
		}
	}
	var boots errgroup.Group
	for i, n := range nodes {
		boots.Go(func() error { return n.boot(ctx, next[i], layers[i]) })
	}
	return boots.Wait()
}

func (n *Node) prepare(ctx context.Context) (next Boot, layers []string, err error) {
	if next, err = n.grub(); err == nil {
		layers, err = n.layers(ctx, next.Image)
	}
	return next, layers, err
}

func (n *Node) boot(ctx context.Context, next Boot, layers []string) error {
	slot := map[bool]string{false: "active", true: "passive"}[next.Passive]
	n.lab.Logf("%s: power on at %s with Kubernetes %s, from the %s image %s", n.Name, n.Address, next.Image.Kubernetes, slot, next.Image.KairosVersion())
	n.noteBoot(next)
	if err := n.startFrom(ctx, layers); err != nil {
		return fmt.Errorf("boot %s: %w\n%s", n.Name, err, n.Console())
	}
	return nil
}

func (n *Node) startFrom(ctx context.Context, layers []string) error {
	if !exists(n.disk().image()) {
		if err := n.disk().format(ctx); err != nil {
			return err
		}
	}
	if err := syscall.Mount("overlay", n.root(), "overlay", syscall.MS_RDONLY, "lowerdir="+strings.Join(layers, ":")); err != nil {
		return fmt.Errorf("mount the image: %w", err)
	}
	return n.hardware.start(ctx)
}

func (n *Node) powerOff(ctx context.Context) error {
	n.noteOff()
	return n.lab.site.powerOff(ctx, n.Name)
}

// On reports whether the node has power.
func (n *Node) On() bool { return n.hardware.on() }

func (n *Node) consolePath() string { return filepath.Join(n.dir, "console") }

// Console returns what the latest boot printed before systemd, including the providers' errors.
func (n *Node) Console() string {
	text, _ := os.ReadFile(n.consolePath())
	return string(text)
}

// PowerCut ends every process at once. The disk keeps only what had been synced, or written back in time.
func (n *Node) PowerCut(ctx context.Context) error {
	n.switching.Lock()
	defer n.switching.Unlock()
	n.lab.Logf("%s: power cut", n.Name)
	// Scenarios aim at short moments, so the node gets no time to react to its cable being pulled.
	if err := n.hardware.cut(); err != nil {
		return err
	}
	return n.powerOff(ctx)
}

// Shutdown lets systemd stop its units, and powers the node off.
func (n *Node) Shutdown(ctx context.Context) error {
	n.switching.Lock()
	defer n.switching.Unlock()
	if !n.On() {
		return nil
	}
	n.lab.Logf("%s: shutting down", n.Name)
	if err := n.hardware.shutDown(ctx); err != nil {
		return fmt.Errorf("shut %s down: %w", n.Name, err)
	}
	return n.powerOff(ctx)
}

// AwaitReboot returns when a container has shut itself down to reboot. It then stays off until PowerOn. See also RestartByItself.
func (n *Node) AwaitReboot(ctx context.Context) error {
	n.switching.Lock()
	defer n.switching.Unlock()
	c, ok := n.hardware.(*container)
	if !ok {
		return fmt.Errorf("%s is no container", n.Name)
	}
	n.lab.Logf("%s: waiting for it to go down", n.Name)
	if err := c.awaitEnd(ctx); err != nil {
		return fmt.Errorf("wait for %s to reboot: %w", n.Name, err)
	}
	return n.powerOff(ctx)
}

// Reboot shuts the nodes down and boots each from its Image.
func (l *Lab) Reboot(ctx context.Context, nodes ...*Node) error {
	var shutdowns errgroup.Group
	for _, n := range nodes {
		shutdowns.Go(func() error { return n.Shutdown(ctx) })
	}
	if err := shutdowns.Wait(); err != nil {
		return err
	}
	return l.PowerOn(ctx, nodes...)
}

// Wipe cuts the power and empties the persistent partition. Like a Kairos reset, it keeps /oem and the images.
func (n *Node) Wipe(ctx context.Context) error {
	if err := n.PowerCut(ctx); err != nil {
		return err
	}
	return os.RemoveAll(n.disk().image())
}

// WithDisk gives change the directory that holds one of the persistent paths, such as /var/lib/etcd, of a node that is off.
func (n *Node) WithDisk(ctx context.Context, path string, change func(dir string) error) error {
	if n.On() {
		return fmt.Errorf("%s is on", n.Name)
	}
	if err := n.disk().mount(ctx); err != nil {
		return err
	}
	bind := filepath.Join(n.disk().mountPoint(), ".state", strings.ReplaceAll(path[1:], "/", "-")+".bind")
	return errors.Join(change(bind), n.disk().unmount(ctx))
}
