package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/reconcile"
)

// claims are the files through which the service and the commands take turns at the node.
// The locks end with their process, however that ends.
type claims struct {
	machine machine.Machine
	// lock is held by whoever changes the node.
	lock string
	// gate is held by a command, to keep the service from the lock.
	gate         string
	unit, status string
}

func (c claims) forService(ctx context.Context) (release func(), err error) {
	for {
		leaveGate, err := c.machine.Disk.AwaitLock(ctx, c.gate)
		if err == nil {
			defer leaveGate()
			return c.machine.Disk.AwaitLock(ctx, c.lock)
		}
		if ctx.Err() != nil || !errors.Is(err, machine.ErrLocked) {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
}

func (c claims) forCommand(ctx context.Context, work func() error) error {
	// The work may itself cut the connection, by giving up the floating address. Child processes inherit this.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	openGate, err := c.machine.Disk.AwaitLock(ctx, c.gate)
	if err != nil {
		return err
	}
	defer openGate()
	if c.machine.Disk.Exists(c.unit) == machine.Yes {
		// Restarted, not stopped: it waits at the gate, and so needs nobody to start it when this process is killed.
		if err := (systemd.Units{Programs: c.machine.Programs}).Restart(ctx, systemd.Service); err != nil {
			return fmt.Errorf("interrupt the service: %w", err)
		}
	}
	release, err := c.machine.Disk.AwaitLock(ctx, c.lock)
	if err != nil {
		return err
	}
	defer release()
	// It is about to be out of date.
	if err := c.machine.Disk.Remove(c.status); err != nil {
		return err
	}
	return work()
}

func (n *Node) claims() claims {
	return claims{machine: n.machine, lock: paths.ServiceLock, gate: paths.Run + "/gate", unit: paths.Units + "/" + systemd.Service, status: paths.Status}
}

// Serve keeps the node converged until ctx ends. It waits for a command that is at work.
func (n *Node) Serve(ctx context.Context, release string) error {
	unclaim, err := n.claims().forService(ctx)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	defer unclaim()
	// It only saves time, and the loop reports a missing kubeadm.
	_ = kubeadm.NoteVersion(ctx, n.machine)
	go n.FreeEarlyConnections(ctx)
	reporting := n.Reporting(ctx, release)
	loop := reconcile.Loop{Node: reporting, Log: n.log, Report: reporting.Report, Jitter: n.machine.Jitter}
	loop.Run(ctx)
	return nil
}

// Claimed reports whether the service, or a reset, is at work.
func (n *Node) Claimed() bool { return n.machine.Disk.Locked(paths.ServiceLock) }
