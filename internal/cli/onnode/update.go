package onnode

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
)

// RolloutCommands are those of `update` that are about a site's rollout.
func RolloutCommands() []*cobra.Command {
	return []*cobra.Command{
		updateStatusCommand(),
		pausingCommand(api.PauseUpdates, "Stop the site's machines from beginning an update",
			"A machine that is already installing finishes, and a failed update is still\nrolled back. The site still fetches update files.", "Updates are paused."),
		pausingCommand(api.ResumeUpdates, "Let the site's updates continue after a pause", "They still wait for update.window, if the site has one.", "Updates go on."),
	}
}

// wholeSite has --all ask one control plane, since each speaks for the site.
var wholeSite = reach{order: anyOne, controlPlanes: true}

func updateStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how far the site has come with its newest update file",
		Long: `Show how far the site has come with its newest update file. On a control plane,
it also lists each machine's progress.

The exit code is 1 if the update was refused or rolled back, otherwise 0.`,
		Example: "  kairos-kubeadm update status\n  kairos-kubeadm update status --all   # from a workstation",
		Args:    cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		status, err := statusOf(command)
		if err != nil {
			return err
		}
		update := status.Update
		if update == nil && !status.Looked() {
			return fmt.Errorf("the machine cannot say yet, so try again in a moment. %s", api.Printable(status.Message))
		} else if update == nil {
			return fmt.Errorf("this machine takes no updates: it has no `update` section, or is in no cluster. It is %s: %s", status.Kind, api.Printable(status.Message))
		} else if output.JSON() {
			err = terminal.WriteJSON(command.OutOrStdout(), struct {
				*api.UpdateSummary
				Delivery *api.DeliverySummary `json:"delivery,omitempty"`
			}{update, status.Delivery})
		} else {
			err = show(command, updateText(*update, status.Delivery))
		}
		if err == nil && update.Failed() {
			return terminal.ExitError{Code: terminal.ExitFailure}
		}
		return err
	}
	anywhere(command, wholeSite)
	return command
}

func updateText(update api.UpdateSummary, delivery *api.DeliverySummary) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "State:\t%s\n\t%s\n", update.State, update.Message)
	if update.Applied != 0 && update.Applied != update.Serial {
		_, _ = fmt.Fprintf(table, "Applied:\t%d\n", update.Applied)
	}
	_, _ = fmt.Fprintf(table, "Image:\t%s\n", cmp.Or(update.Image, "unknown"))
	if delivery != nil {
		_, _ = fmt.Fprintf(table, "Files:\tThis machine %s.\n", delivery)
		for _, problem := range delivery.Problems {
			_, _ = fmt.Fprintf(table, "\t%s\n", problem.Message)
		}
	}
	if len(update.Machines) > 0 {
		_, _ = fmt.Fprintln(table, "\nMACHINE\tIMAGE\tSTATE")
	}
	for _, m := range update.Machines {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", m.Name, cmp.Or(m.Image, "-"), strings.TrimSuffix(m.State+": "+m.Problem, ": "))
	}
	_ = table.Flush() // A Builder does not fail.
	return text.String()
}

func pausingCommand(name api.Command, short, more, done string) *cobra.Command {
	command := &cobra.Command{
		Use: strings.TrimPrefix(string(name), "update "), Short: short, Long: short + ".\n" + more,
		Example: fmt.Sprintf("  kairos-kubeadm %s\n  kairos-kubeadm %[1]s --all   # from a workstation", name), Args: cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		outcome, err := submit(command, api.Request{Command: name})
		if err != nil {
			return err
		}
		return conclude(command, output, outcome.Changed, done)
	}
	anywhere(command, wholeSite)
	return command
}
