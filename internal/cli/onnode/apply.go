package onnode

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/driver/kairos"
	"kairos-kubeadm/internal/plugin"
)

// collect reads the node's cloud-config as Kairos would at the next boot.
func collect(command *cobra.Command) (config.Result, error) {
	merged, err := merge(command, kairos.Sources{})
	if err != nil {
		return config.Result{}, err
	}
	return plugin.Load(command.Context(), merged), nil
}

func merge(command *cobra.Command, sources kairos.Sources) ([]byte, error) {
	sources.Dirs, sources.CommandLine = plugin.ConfigDirs, "/proc/cmdline"
	sources.Warn = func(message string) { command.PrintErrln("warning:", message) }
	merged, err := sources.Merge(command.Context())
	return []byte(merged), err
}

func readConfigCommand() *cobra.Command {
	command := &cobra.Command{Use: agent.ReadCommand, Short: "Print what the cloud-config would hand over, secrets too (run by the service)", Hidden: true, Args: cobra.NoArgs}
	offline := command.Flags().Bool(agent.OfflineFlag, false, "print null rather than fetch a config_url")
	command.RunE = func(command *cobra.Command, _ []string) error {
		var read *api.ReadConfig
		if merged, err := merge(command, kairos.Sources{Offline: *offline, Whole: true}); err == nil {
			read = &api.ReadConfig{Desired: plugin.Load(command.Context(), merged).Desired(), NextMinor: plugin.NextMinor(command.Context(), merged)}
		} else if !errors.Is(err, kairos.ErrRemote) {
			return err
		}
		return terminal.WriteJSON(command.OutOrStdout(), read)
	}
	return command
}

func planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what the cloud-config in /oem would change and restart",
		Long:  "Show what the cloud-config in /oem would change, restart and revoke, on this node and then on the others. Nothing is changed.\nThe exit code is 1 if the node would be blocked, otherwise 0.",
		Example: `  vi /oem/90_custom.yaml
  kairos-kubeadm plan`,
		Args: cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		loaded, err := collect(command)
		if err != nil {
			return err
		}
		planned := ThisNode(command).Plan(command.Context(), loaded.Desired()).Redacted()
		if output.JSON() {
			err = terminal.WriteJSON(command.OutOrStdout(), planned)
		} else {
			_, err = fmt.Fprint(command.OutOrStdout(), planned.PlanText())
		}
		for _, concern := range planned.Concerns {
			if err == nil && concern.Kind == api.KindBlocked {
				err = terminal.ExitError{Code: terminal.ExitFailure}
			}
		}
		return err
	}
	return command
}

func applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply",
		Short: "Make the cloud-config in /oem take effect now",
		Long:  "Make the cloud-config in /oem take effect now, as a reboot would, and wait for the outcome.\nThe exit code is 0 if the node converges, otherwise 1. A config with mistakes changes nothing.",
		Example: `  kairos-kubeadm plan
  kairos-kubeadm apply`,
		Args: cobra.NoArgs,
	}
	output := terminal.OutputFlag(command)
	timeout := command.Flags().Duration("timeout", defaultWait, "how long to wait; the service carries on after it")
	command.RunE = func(command *cobra.Command, _ []string) error {
		loaded, err := collect(command)
		if err != nil {
			return err
		}
		if desired := loaded.Desired(); desired.Cluster == nil {
			return printStatus(command, api.Status{Decision: *api.Unusable(desired)}, false, output)
		}
		if err := plugin.WriteStages(loaded); err != nil {
			return err
		}
		if _, err := submit(command, api.Request{Command: api.Apply, Desired: loaded.Desired()}); err != nil {
			return err
		}
		return printStatus(command, waitForStatus(command, *timeout, false), false, output)
	}
	return command
}
