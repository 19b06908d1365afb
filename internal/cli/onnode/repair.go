package onnode

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
)

func repairCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "repair",
		Short: "Mend what waits for your word and loses nothing",
		Long: `Mend what waits for your word and loses nothing. Run it when "status" says so. It does the first of these that applies:
It takes the clock as right, so that certificates from its future are dated anew.
It lets repairs go on that were stopped because they did not hold.
It writes a control plane's missing manifests anew, from the cluster's settings.
It drops old versions of objects from etcd, gives their space back, and has a full etcd take writes again.`,
		Example: "  kairos-kubeadm repair",
		Args:    cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		outcome, err := submit(command, api.Request{Command: api.Repair})
		if err != nil {
			return err
		}
		return conclude(command, output, outcome.Text != "", cmp.Or(outcome.Text, "There is nothing that this can repair."))
	}
	anywhere(command, reach{order: inTurn})
	return command
}

func recoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "recover",
		Short: "Make this control plane a cluster again, from its own data",
		Long: `Make this control plane a cluster again, when the others are dead or the only etcd member is damaged.
It goes on from this node's own database or, if that is damaged, from its newest backup that verifies. The present data is set aside.
Control planes that come back set their data aside too, and join. So run it only if they are dead, and not merely cut off.
The exit code is 0 if the node converges, otherwise 1.`,
		Example: "  kairos-kubeadm recover",
		Args:    cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	force := command.Flags().Bool("force", false, "go on although other control planes still serve")
	timeout := command.Flags().Duration("timeout", defaultWait, "how long to wait; the service carries on after it")
	command.RunE = func(command *cobra.Command, _ []string) error {
		begun, err := submit(command, api.Request{Command: api.Recover, Yes: *yes, Force: *force})
		if mayGoOn(begun, err) {
			return err
		} else if err != nil {
			return fmt.Errorf("the cluster's data is as it was: %w", err)
		}
		outcome := printStatus(command, waitForStatus(command, *timeout, false), false, output)
		if outcome == nil {
			command.PrintErr("\nThe cluster serves again. ")
		} else {
			command.PrintErr("\nThe service carries on; follow it with `kairos-kubeadm status --wait`. ")
		}
		command.PrintErr(begun.Text)
		return outcome
	}
	anywhere(command, reach{order: onlyOne})
	return command
}

func checkDatabaseCommand() *cobra.Command {
	return &cobra.Command{
		Use: agent.CheckDatabaseCommand + " FILE [BUCKET...]", Short: "Print what is wrong with a database of etcd or containerd (run by the service)", Hidden: true, Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			damage, err := ThisNode(command).CheckDatabase(args[0], args[1:]...)
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), damage)
			}
			return err
		},
	}
}
