package onnode

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func resetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reset",
		Short: "Take this node out of its cluster and delete its data",
		Long: `Drain this node, remove its etcd member and its Node, and delete its keys, pods and etcd data.
Images and your own files stay. The node stays out until the next boot or "apply".`,
		Example: `  kairos-kubeadm reset
  kairos-kubeadm reset --yes --force   # the last control plane: deletes the cluster`,
		Args: cobra.NoArgs,
	}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	force := command.Flags().Bool("force", false, "reset a control plane that is the last, is needed for quorum, or cannot reach the cluster")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx, machine := command.Context(), ThisNode(command)
		if !machine.HasClusterFiles(ctx) {
			command.PrintErrln("This node is in no cluster; nothing was changed.")
			return nil
		}
		if err := machine.CheckReset(ctx); err != nil && !*force {
			return fmt.Errorf("nothing was changed, because %w; add --force to reset it all the same", err)
		} else if err != nil {
			command.PrintErrf("warning: %v\n", err)
		}
		if !*yes && !confirmed(command, "This deletes the node's keys, pods and etcd data for good.") {
			return errors.New("nothing was changed; answer yes, or add --yes")
		}
		if err := machine.ResetNow(ctx, *force); err != nil {
			return err
		}
		command.PrintErrln("The node is reset. It stays out until the next boot or `kairos-kubeadm apply`.")
		return nil
	}
	return command
}

func confirmed(command *cobra.Command, consequence string) bool {
	command.PrintErr(consequence + " Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-command.Context().Done():
		return false
	}
}
