package lab

import (
	"context"
	"fmt"
	"os"
	"time"
)

const commandLimit = 15 * time.Minute

// Exec runs a command, on this process's terminal, in a node of a lab that another process started.
// In a virtual machine the command gets no input.
func Exec(ctx context.Context, name Name, node string, args ...string) error {
	s, err := siteOf(name)
	if err != nil {
		return err
	}
	if address, isVM := s.vmAddress(node); isVM {
		out, err := s.runInVM(ctx, address, "", args)
		fmt.Print(out)
		return err
	}
	pid, err := s.pidOf(ctx, node)
	if err != nil {
		return fmt.Errorf("the %s lab has no running node %s: %w", name, node, err)
	}
	cmd := enter(ctx, pid, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

// Run runs a command in the node and returns its standard output, also when it fails.
// kubectl, ctr and etcdctl need no further settings.
func (n *Node) Run(ctx context.Context, args ...string) (string, error) {
	return n.RunWithInput(ctx, "", args...)
}

// RunWithInput is Run with text on standard input.
func (n *Node) RunWithInput(ctx context.Context, input string, args ...string) (string, error) {
	if !n.On() {
		return "", fmt.Errorf("%s is off", n.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	out, err := n.hardware.run(ctx, input, args)
	if err != nil {
		return out, fmt.Errorf("on %s: %w", n.Name, err)
	}
	return out, nil
}

// StageTime returns how long a yip stage, such as boot.before, took in this boot. It fails until the stage has ended.
func (n *Node) StageTime(ctx context.Context, stage string) (time.Duration, error) {
	out, err := n.Run(ctx, "cat", "/run/lab/stages/"+stage)
	if err != nil {
		return 0, err
	}
	return time.ParseDuration(out)
}
