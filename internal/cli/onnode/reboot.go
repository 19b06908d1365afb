package onnode

import (
	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
)

func rebootCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reboot",
		Short: "Drain this node and reboot it, in its turn",
		Long: `Wait for this node's turn, for at most five minutes, drain it, and reboot the machine.
The command ends just before the machine goes down. After the boot, the node takes pods again by itself.`,
		Example: `  kairos-kubeadm reboot
  kairos-kubeadm reboot --force   # the API is down`,
		Args: cobra.NoArgs,
	}
	force := command.Flags().Bool("force", false, "reboot without a turn or a drain, whatever else is down")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if _, err := submit(command, api.Request{Command: api.Reboot, Force: *force}); err != nil {
			return err
		}
		command.PrintErrln("The machine reboots now.")
		return nil
	}
	return command
}
