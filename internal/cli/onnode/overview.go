package onnode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/utils/retry"
)

// waitForOverview returns the first overview in which all nodes are converged or one is blocked, or else the last.
func waitForOverview(command *cobra.Command, limit time.Duration) (publish.Overview, error) {
	machine := ThisNode(command)
	_ = retry.Until(command.Context(), limit, 2*time.Second, func(ctx context.Context) error {
		overview, err := machine.Overview(ctx)
		if errors.Is(err, agent.ErrNotControlPlane) || err == nil && (overview.Converged() || overview.Blocked()) {
			return nil
		}
		return errors.New("not yet")
	})
	return machine.Overview(command.Context())
}

func printOverview(command *cobra.Command, overview publish.Overview, output *terminal.OutputFormat) (err error) {
	if output.JSON() {
		err = terminal.WriteJSON(command.OutOrStdout(), overview)
	} else {
		_, err = fmt.Fprint(command.OutOrStdout(), overview.Text())
	}
	if err == nil && !overview.Converged() {
		return terminal.ExitError{Code: terminal.ExitFailure}
	}
	return err
}

func clusterStatus(command *cobra.Command, wait bool, limit time.Duration, output *terminal.OutputFormat) (err error) {
	var overview publish.Overview
	if wait {
		overview, err = waitForOverview(command, limit)
	} else {
		overview, err = ThisNode(command).Overview(command.Context())
	}
	if err != nil {
		return err
	}
	return printOverview(command, overview, output)
}
