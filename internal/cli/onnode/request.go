package onnode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/workstation/remote"
)

// submit has the service carry out a request. Only Ctrl-C cancels it: one whose command is killed or loses its terminal goes on.
func submit(command *cobra.Command, request api.Request) (api.Outcome, error) {
	signal.Reset(syscall.SIGTERM)
	// The work may itself cut the connection, by giving up the floating address. A script still gets its exit code.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	operator := api.Terminal{
		Say: func(line string) { command.PrintErrln(line) },
		Ask: func(consequence string) bool { return terminal.Confirmed(command, consequence) },
	}
	node := far(command)
	if node == nil {
		return ThisNode(command).Submit(command.Context(), request, operator)
	} else if request.Identity != "" {
		node = node.AsControlPlane()
	}
	operator.Ask = func(consequence string) bool { return terminal.Confirmed(command, "On "+node.Label()+": "+consequence) }
	outcome, err := node.Submit(command.Context(), request, operator)
	if outcome.Error == agent.ErrNoCluster.Error() {
		return outcome, agent.ErrNoCluster
	}
	return outcome, err
}

// mayGoOn reports whether nothing is known of what has come of a request.
func mayGoOn(outcome api.Outcome, err error) bool {
	return outcome.Forgotten || errors.Is(err, agent.ErrOutcomeUnknown) || errors.Is(err, remote.ErrLost)
}

// conclude ends a command whose only result is that it is done.
func conclude(command *cobra.Command, output *terminal.OutputFormat, changed bool, message string) error {
	if output.JSON() {
		return terminal.WriteJSON(command.OutOrStdout(), struct {
			Changed bool   `json:"changed"`
			Message string `json:"message"`
		}{changed, message})
	}
	command.PrintErrln(message)
	return nil
}

// printPath ends one that has made a file.
func printPath(command *cobra.Command, path string, output *terminal.OutputFormat) error {
	if output.JSON() {
		return terminal.WriteJSON(command.OutOrStdout(), map[string]string{"path": path})
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), path)
	return err
}

// needsNewFile keeps such a command from replacing one.
func needsNewFile(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || path == "" {
		return terminal.WrongCall{Err: fmt.Errorf("%q exists or cannot be a file; name a new one", path)}
	}
	return nil
}
