package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Terminal is a screen and a keyboard on a node, with the node's own agetty at the other end. It lasts for one boot.
type Terminal struct {
	line *os.File

	mu      sync.Mutex
	printed strings.Builder
}

// PlugTerminal gives a container a terminal, until Close.
func (n *Node) PlugTerminal(ctx context.Context) (*Terminal, error) {
	c, isContainer := n.hardware.(*container)
	if !isContainer || !n.On() {
		return nil, fmt.Errorf("%s is no running container", n.Name)
	}
	// The node's own ptmx, so that the other end appears in its /dev/pts.
	fd, err := unix.Open(c.procRoot()+"/dev/pts/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	err = errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	t := &Terminal{line: os.NewFile(uintptr(fd), "terminal of "+n.Name)}
	if err == nil {
		// On a machine, systemd starts the like for each console that the kernel has.
		_, err = n.Run(ctx, "systemctl", "start", "--no-block", fmt.Sprintf("container-getty@%d.service", number))
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	go t.listen()
	return t, nil
}

func (t *Terminal) listen() {
	chunk := make([]byte, 4096)
	for {
		count, err := t.line.Read(chunk)
		t.mu.Lock()
		t.printed.Write(chunk[:count])
		t.mu.Unlock()
		if errors.Is(err, syscall.EIO) {
			// Nothing has the other end open, as between two runs of agetty.
			time.Sleep(50 * time.Millisecond)
		} else if err != nil {
			return
		}
	}
}

// Printed is all that the node has sent, without carriage returns.
func (t *Terminal) Printed() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ReplaceAll(t.printed.String(), "\r", "")
}

// Enter types a line.
func (t *Terminal) Enter(line string) error {
	_, err := t.line.WriteString(line + "\r")
	return err
}

// Close unplugs the terminal.
func (t *Terminal) Close() error { return t.line.Close() }
