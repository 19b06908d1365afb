package onnode

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/driver/archive"
)

func backupCommands() []*cobra.Command {
	command := &cobra.Command{
		Use: "backup", Short: "Take and list backups of etcd and the cluster's keys", Args: cobra.NoArgs,
		Example: `  kairos-kubeadm backup create
  kairos-kubeadm backup list`,
		// With a Run, cobra refuses a misspelt subcommand instead of printing help and succeeding.
		Run: func(command *cobra.Command, _ []string) { _ = command.Help() },
	}
	command.AddCommand(backupCreateCommand(), backupListCommand())
	return []*cobra.Command{command, restoreCommand()}
}

func backupCreateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "create",
		Short:   "Take a backup now, and print its path",
		Long:    "Take a backup now, copy it to S3 if the cloud-config names any, and print its path.\nIt counts toward backup.keep like a scheduled one.",
		Example: "  kairos-kubeadm backup create",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			outcome, err := submit(command, api.Request{Command: api.CreateBackup})
			if path := outcome.Text; path != "" {
				_, printErr := fmt.Fprintln(command.OutOrStdout(), path)
				err = cmp.Or(err, printErr)
			}
			return err
		},
	}
}

func backupListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the backups on this node and in S3",
		Long:  "List the backups on this node, and those of every control plane in S3, oldest first.\nIf S3 cannot be read, the node's own are still listed and the exit code is 1.",
		Example: `  kairos-kubeadm backup list
  kairos-kubeadm backup list -o json | jq -r '.[].name'`,
		Args: cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		local, remote, err := ThisNode(command).Backups(command.Context())
		entries := append([]archive.Entry{}, slices.Concat(local, remote)...)
		switch {
		case output.JSON():
			return cmp.Or(err, terminal.WriteJSON(command.OutOrStdout(), entries))
		case len(entries) > 0:
			return cmp.Or(err, writeBackups(command.OutOrStdout(), entries))
		case err == nil:
			command.PrintErrln("There are no backups.")
		}
		return err
	}
	return command
}

func writeBackups(w io.Writer, entries []archive.Entry) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "PLACE\tCREATED (UTC)\tNODE\tCLUSTER\tSIZE\tNAME")
	for _, e := range entries {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", e.Place, e.Created.Format(time.DateTime), e.Node, e.Cluster, archive.Size(e.Size), e.Name)
	}
	return table.Flush()
}
