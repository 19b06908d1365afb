package onnode

import (
	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
)

func retireCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retire",
		Short: "Take this machine out of its cluster for good, and erase its secrets",
		Long: `Do what "reset" does, have the Node deleted, and erase the cloud-config's cluster: block, the local backups and every other secret of the cluster's.
Your volumes stay. The machine joins no cluster again, even if its cloud-config is put back; "status" says how to undo that.
Files are deleted, not overwritten. Only "rotate" helps against a copy of the disk.`,
		Example: `  kairos-kubeadm retire --node till3
  kairos-kubeadm retire --yes --force   # the last control plane: deletes the cluster and its local backups`,
		Args: cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	force := command.Flags().Bool("force", false, "retire a machine that reset would refuse, or whose backups may be the only copy of a cluster")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := needsProvider(command); err != nil {
			return err
		}
		outcome, err := submit(command, api.Request{Command: api.Retire, Yes: *yes, Force: *force})
		if err != nil {
			return err
		}
		return conclude(command, output, true, "The machine is retired. "+outcome.Text)
	}
	anywhere(command, reach{order: onlyOne})
	return command
}
