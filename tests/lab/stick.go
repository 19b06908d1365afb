package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"kairos-kubeadm/tests/lab/command"
)

// Where a node has a stick.
const (
	stickLabel  = "K8S_UPDATE"
	stickDevice = "/dev/sdb1"
	stickLink   = "/dev/disk/by-label/" + stickLabel
)

// Stick is a USB stick with the label K8S_UPDATE: an ext4 image on a loop device, which goes with the lab.
type Stick struct {
	device uint64
	in     *Node
}

func (s site) sticks() string { return filepath.Join(s.dir, "sticks") }

// NewStick returns a stick with copies of these files at its top.
func (l *Lab) NewStick(ctx context.Context, files ...string) (*Stick, error) {
	if err := os.MkdirAll(l.site.sticks(), 0o700); err != nil {
		return nil, err
	}
	content, err := os.MkdirTemp(l.site.sticks(), "stick")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(content)
	var size int64
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return nil, err
		}
		size += info.Size()
		if err := command.Run(ctx, "cp", file, content); err != nil {
			return nil, err
		}
	}
	if err := makeExt4(ctx, content+".img", fmt.Sprintf("%dM", 16+2*size>>20), "-L", stickLabel, "-d", content); err != nil {
		return nil, err
	}
	loop, err := command.Output(exec.CommandContext(ctx, "losetup", "--find", "--show", content+".img"))
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = unix.Stat(strings.TrimSpace(loop), &stat)
	return &Stick{device: stat.Rdev}, err
}

// Plug puts a stick into a container, which may be on or off. It stays there through reboots and power cuts.
func (n *Node) Plug(s *Stick) error {
	n.switching.Lock()
	defer n.switching.Unlock()
	c, isContainer := n.hardware.(*container)
	switch {
	case !isContainer:
		return fmt.Errorf("%s is no container", n.Name)
	case s.in != nil:
		return fmt.Errorf("the stick is in %s", s.in.Name)
	case n.stick != nil:
		return fmt.Errorf("%s has a stick already", n.Name)
	}
	n.lab.Logf("%s: a stick is plugged in", n.Name)
	n.stick, s.in = s, n
	return c.showStick()
}

// Pull takes the node's stick out. Unlike a real one, it can still be read where it is mounted just then.
func (n *Node) Pull() error {
	n.switching.Lock()
	defer n.switching.Unlock()
	c, isContainer := n.hardware.(*container)
	if !isContainer || n.stick == nil {
		return fmt.Errorf("%s has no stick", n.Name)
	}
	n.lab.Logf("%s: the stick is pulled", n.Name)
	n.stick.in, n.stick = nil, nil
	return c.inRoot(func(root *os.Root) error {
		return errors.Join(root.Remove(stickLink[1:]), root.Remove(stickDevice[1:]))
	})
}

// showStick does udev's part.
func (c *container) showStick() error {
	if c.stick == nil {
		return nil
	}
	return c.inRoot(func(root *os.Root) error {
		dev, err := root.Open("dev")
		if err != nil {
			return err
		}
		defer dev.Close()
		name := filepath.Base(stickDevice)
		return errors.Join(
			unix.Mknodat(int(dev.Fd()), name, unix.S_IFBLK|0o660, int(c.stick.device)),
			root.MkdirAll(filepath.Dir(stickLink[1:]), 0o755),
			root.Symlink("../../"+name, stickLink[1:]),
		)
	})
}

// inRoot changes the files of a running node, and does nothing to one that is off or has just ended.
func (c *container) inRoot(change func(*os.Root) error) error {
	root, err := os.OpenRoot(c.procRoot())
	if err == nil {
		err = errors.Join(change(root), root.Close())
	}
	if !exists(c.procRoot()) {
		return nil
	}
	return err
}

// removeSticks frees their loop devices.
func (s site) removeSticks(ctx context.Context) error {
	images, err := filepath.Glob(filepath.Join(s.sticks(), "*.img"))
	for _, image := range images {
		loops, listErr := command.Output(exec.CommandContext(ctx, "losetup", "--noheadings", "--output", "NAME", "--associated", image))
		err = errors.Join(err, listErr)
		for _, loop := range strings.Fields(loops) {
			err = errors.Join(err, command.Run(ctx, "losetup", "--detach", loop))
		}
	}
	return err
}
