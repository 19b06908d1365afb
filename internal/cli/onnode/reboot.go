package onnode

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
)

func rebootCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reboot",
		Short: "Drain this node and reboot it, in its turn",
		Long: `Wait for this node's turn, for at most five minutes, drain it, and reboot the machine.
After the boot, the node takes pods again by itself. On the machine, the command ends just before that goes down.
From a workstation it waits until the machine is back, and the exit code is 0 if the node has then converged.`,
		Example: `  kairos-kubeadm reboot
  kairos-kubeadm reboot --all
  kairos-kubeadm reboot --node cp1 --force   # the API is down`,
		Args: cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	force := command.Flags().Bool("force", false, "reboot without a turn or a drain, whatever else is down")
	timeout := command.Flags().Duration("timeout", defaultWait, "from a workstation: how long to wait for a machine to come back")
	command.RunE = func(command *cobra.Command, _ []string) error {
		outcome, err := submit(command, api.Request{Command: api.Reboot, Force: *force})
		node := far(command)
		if err != nil {
			return err
		} else if node == nil {
			return conclude(command, output, true, "The machine reboots now.")
		}
		ctx, cancel := context.WithTimeoutCause(command.Context(), *timeout, fmt.Errorf("the machine is not back after %s", *timeout))
		defer cancel()
		if err := node.Watch(ctx, func(line string) { command.PrintErrln(line) }, "Waiting for its next boot.", func(status api.Status) (bool, error) {
			// With --force there may be no cluster for it to converge in.
			return status.BootID != outcome.Text && (*force || status.Kind == api.KindConverged || status.Kind == api.KindBlocked), nil
		}); err != nil {
			return err
		} else if status, err := node.Status(ctx); err == nil && !*force && status.Kind == api.KindBlocked {
			return fmt.Errorf("the machine is back, and needs you: %s", api.Printable(status.Message))
		}
		return conclude(command, output, true, "The machine is back.")
	}
	anywhere(command, reach{order: inTurn})
	return command
}
