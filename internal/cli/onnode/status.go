package onnode

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/utils/retry"
)

const defaultWait = 30 * time.Minute

type statusFlags struct {
	output                *terminal.OutputFormat
	wait, strict, cluster bool
	timeout               time.Duration
	kubeconfig, context   string
}

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Say what this node or its cluster is doing, how well it works, and what to do about it",
		Long: `Say what this node is doing, how well it works, and what to do about it.
The exit code is 0 if the node is converged, otherwise 1. With --strict, every condition must be good too.
With --cluster, list every node instead; then all must be converged and have the cluster's settings.
That works on a control plane, and on any computer with a kubeconfig.`,
		Example: `  kairos-kubeadm status
  kairos-kubeadm status --wait --timeout 10m
  kairos-kubeadm status --cluster --strict --context admin@harbour
  kairos-kubeadm status -o json | jq -r .reason`,
		Args: cobra.NoArgs,
	}
	f, flags := statusFlags{output: terminal.OutputFlag(command)}, command.Flags()
	flags.BoolVar(&f.wait, "wait", false, "wait until the exit code would be 0, or a node is blocked")
	flags.DurationVar(&f.timeout, "timeout", defaultWait, "how long --wait waits")
	flags.BoolVar(&f.strict, "strict", false, "also fail on a condition that is degraded or unknown")
	flags.BoolVar(&f.cluster, "cluster", false, "list every node of the cluster")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "with --cluster: the kubeconfig (default: a control plane's own, else $KUBECONFIG or ~/.kube/config)")
	flags.StringVar(&f.context, "context", "", "with --cluster: its context (default: the current one)")
	command.PreRunE = func(*cobra.Command, []string) error {
		if !f.cluster && (flags.Changed("kubeconfig") || flags.Changed("context")) {
			return errors.New("--kubeconfig and --context need --cluster")
		}
		return terminal.RefuseEmpty(command, "kubeconfig", "context")
	}
	command.RunE = interruptible(func(command *cobra.Command, _ []string) error {
		if f.cluster {
			return f.clusterStatus(command)
		}
		if err := needsNode(); err != nil {
			return err
		}
		if f.wait {
			return printStatus(command, waitForStatus(command, f.timeout, f.strict), f.strict, f.output)
		}
		return printStatus(command, ThisNode(command).Status(), f.strict, f.output)
	})
	return command
}

// waitForStatus returns the first status that passes or needs a person, or the last one before the limit.
func waitForStatus(command *cobra.Command, limit time.Duration, strict bool) (current api.Status) {
	var shown string
	_ = retry.Until(command.Context(), limit, 200*time.Millisecond, func(context.Context) error {
		if current = ThisNode(command).Status(); current.Passes(strict) || current.Kind == api.KindBlocked {
			return nil
		}
		line := string(current.Reason) + ": " + current.Message
		if current.Kind == api.KindConverged {
			line = strings.Join(current.Conditions.Unwell().Lines(), "\n")
		}
		if line != shown {
			shown = line
			command.PrintErrln(line)
		}
		return errors.New(shown)
	})
	return current
}

func printStatus(command *cobra.Command, current api.Status, strict bool, output *terminal.OutputFormat) (err error) {
	if output.JSON() {
		err = terminal.WriteJSON(command.OutOrStdout(), current)
	} else {
		_, err = fmt.Fprint(command.OutOrStdout(), current.Text(time.Now()))
	}
	if err == nil && !current.Passes(strict) {
		return terminal.ExitError{Code: terminal.ExitFailure}
	}
	return err
}
