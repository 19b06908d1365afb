// Package onnode has the commands that run on a node, as root. Most also run on a workstation, for the nodes that it names.
package onnode

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/release"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/report/logging"
)

// Commands are those that are about one node.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{planCommand(), applyCommand(), resetCommand(), removeNodeCommand(), repairCommand(), recoverCommand(), caHashCommand(), doctorCommand()}
	commands = append(commands, statusCommand(), supportBundleCommand(), logsCommand(), addonsCommand(), rebootCommand(), retireCommand())
	commands = append(commands, serviceCommand(), launchCommand(), keepDataCommand(), checkAPIServerCommand(), readConfigCommand(), checkDatabaseCommand())
	commands = append(commands, backupCommands()...)
	for _, command := range commands {
		onNode(command)
	}
	return commands
}

// guardsItself is the annotation of a command that has been through anywhere.
const guardsItself = "guards itself"

// onNode has a command, and those below it, need root and end on a signal.
func onNode(command *cobra.Command) {
	for _, sub := range command.Commands() {
		onNode(sub)
	}
	if run := command.RunE; run != nil && command.Annotations[guardsItself] == "" {
		command.RunE = terminal.Interruptible(func(command *cobra.Command, args []string) error {
			if err := needsNode(); err != nil {
				return err
			}
			return run(command, args)
		})
	}
}

func needsNode() error {
	if runtime.GOOS != "linux" {
		return errors.New("this command works only on a node, and a node runs Linux; log in to one and run it there")
	}
	if os.Geteuid() != 0 {
		return errors.New("run this as root, on a node")
	}
	return nil
}

// needsProvider is for a command that takes any machine, and must not take the workstation for one when --node is forgotten.
func needsProvider(command *cobra.Command) error {
	if _, err := os.Stat(paths.Binary); err != nil && far(command) == nil {
		return fmt.Errorf("this computer is no node, since it lacks %s; name the machine with --node", paths.Binary)
	}
	return nil
}

// ThisNode is the machine that a command runs on.
func ThisNode(command *cobra.Command) agent.Agent {
	return agent.Agent{Machine: linux.Machine, Log: logging.New(command.ErrOrStderr())}
}

func serviceCommand() *cobra.Command {
	return &cobra.Command{
		Use: "service", Short: "Keep this node converged (run by kairos-kubeadm.service)", Hidden: true, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return ThisNode(command).Serve(command.Context(), release.Version())
		},
	}
}

func launchCommand() *cobra.Command {
	return &cobra.Command{
		Use: "launch containerd|kubelet", Short: "Become containerd or the kubelet (run by their units)", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return ThisNode(command).Launch(command.Context(), args[0])
		},
	}
}
