package onnode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/utils/retry"
)

const defaultWait = 30 * time.Minute

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Say what this node is doing, and what to do about it",
		Long:  "Say what this node is doing, since when, the last error and what to do about it.\nThe exit code is 0 if the node is converged, otherwise 1.\nWith --cluster, on a control plane, list every node instead; then all must be converged.",
		Example: `  kairos-kubeadm status
  kairos-kubeadm status --wait --timeout 10m
  kairos-kubeadm status --cluster
  kairos-kubeadm status -o json | jq -r .reason`,
		Args: cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	wait := command.Flags().Bool("wait", false, "wait until the node is converged or blocked")
	timeout := command.Flags().Duration("timeout", defaultWait, "how long --wait waits")
	cluster := command.Flags().Bool("cluster", false, "list every node of the cluster; run it on a control plane")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *cluster {
			return clusterStatus(command, *wait, *timeout, output)
		}
		if *wait {
			return printStatus(command, waitForStatus(command, *timeout), output)
		}
		return printStatus(command, ThisNode(command).Status(), output)
	}
	return command
}

// waitForStatus returns the first status that will not change by itself, or the last one before the limit.
func waitForStatus(command *cobra.Command, limit time.Duration) (current api.Status) {
	var shown string
	_ = retry.Until(command.Context(), limit, 200*time.Millisecond, func(context.Context) error {
		if current = ThisNode(command).Status(); current.Kind == api.KindConverged || current.Kind == api.KindBlocked {
			return nil
		}
		if current.Message != shown {
			shown = current.Message
			command.PrintErrf("%s: %s\n", current.Reason, shown)
		}
		return errors.New(shown)
	})
	return current
}

func printStatus(command *cobra.Command, current api.Status, output *terminal.OutputFormat) (err error) {
	if output.JSON() {
		err = terminal.WriteJSON(command.OutOrStdout(), current)
	} else {
		_, err = fmt.Fprint(command.OutOrStdout(), current.Text(time.Now()))
	}
	if err == nil && current.Kind != api.KindConverged {
		return terminal.ExitError{Code: terminal.ExitFailure}
	}
	return err
}
