// Command lab starts the demo, and enters or removes a lab that is running.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"kairos-kubeadm/tests/lab"
)

const usage = `usage, as root:
  lab demo                          generate a cluster from examples/, boot it and leave it running
  lab exec LAB NODE [COMMAND...]    run a command, or a shell, in a node
  lab clean LAB                     remove a lab
LAB is demo or test`

func main() {
	err := run(context.Background(), os.Args[1:])
	// Only a command that ran in a node comes back bare, and it has spoken for itself.
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // see above
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 0 || os.Geteuid() != 0:
	case args[0] == "demo" && len(args) == 1:
		return demo(ctx)
	case args[0] == "exec" && len(args) >= 3:
		return execute(ctx, lab.Name(args[1]), args[2], args[3:])
	case args[0] == "clean" && len(args) == 2:
		return lab.Remove(ctx, lab.Name(args[1]))
	case args[0] == "keeper" && len(args) == 2:
		return lab.RunKeeper(ctx, lab.Name(args[1]))
	}
	return errors.New(usage)
}

func execute(ctx context.Context, name lab.Name, node string, args []string) error {
	if len(args) == 0 {
		args = []string{"bash"}
	}
	return lab.Exec(ctx, name, node, args...)
}
