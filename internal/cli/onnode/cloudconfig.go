package onnode

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/driver/kairos"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/plugin"
)

// collect reads the node's cloud-config as Kairos would at the next boot.
func collect(command *cobra.Command) (config.Result, error) {
	merged, err := merge(command, kairos.Sources{Dirs: plugin.ConfigDirs})
	if err != nil {
		return config.Result{}, err
	}
	return plugin.Load(command.Context(), merged), nil
}

func merge(command *cobra.Command, sources kairos.Sources) ([]byte, error) {
	sources.CommandLine = "/proc/cmdline"
	sources.Warn = func(message string) { command.PrintErrln("warning:", message) }
	merged, err := sources.Merge(command.Context())
	return []byte(merged), err
}

func readConfigCommand() *cobra.Command {
	command := &cobra.Command{Use: agent.ReadCommand, Short: "Print what the cloud-config would hand over, secrets too (run by the service)", Hidden: true, Args: cobra.NoArgs}
	offline := command.Flags().Bool(agent.OfflineFlag, false, "print null rather than fetch a config_url")
	replaced := command.Flags().String(agent.InPlaceOfFlag, "", "take standard input for the content of this file")
	stages := command.Flags().Bool(agent.StagesFlag, false, "write the stages too")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *replaced != "" {
			return readInPlaceOf(command, *replaced)
		}
		merged, err := merge(command, kairos.Sources{Dirs: plugin.ConfigDirs, Offline: *offline, Whole: true})
		if errors.Is(err, kairos.ErrRemote) {
			return terminal.WriteJSON(command.OutOrStdout(), nil)
		} else if err != nil {
			return err
		}
		loaded := plugin.Load(command.Context(), merged)
		read := api.ReadConfig{Desired: loaded.Desired()}
		if !*stages {
			read.NextMinor = plugin.NextMinor(command.Context(), merged)
		} else if err := plugin.WriteStages(loaded); err != nil {
			return err
		}
		return terminal.WriteJSON(command.OutOrStdout(), read)
	}
	return command
}

// readInPlaceOf works on copies in memory, so that no boot can meet a file that has not been checked.
func readInPlaceOf(command *cobra.Command, replaced string) error {
	root, err := os.MkdirTemp(paths.Run, "candidate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	for _, path := range kairos.Files(linux.Disk) {
		text, err := os.ReadFile(path)
		if path == replaced {
			text, err = reading.ReadLimited(command.InOrStdin())
		}
		if err := errors.Join(err, linux.Disk.Write(filepath.Join(root, path), text, 0o600)); err != nil {
			return err
		}
	}
	var dirs []string
	for _, dir := range plugin.ConfigDirs {
		dirs = append(dirs, filepath.Join(root, dir))
	}
	var desired domain.Desired
	if merged, err := merge(command, kairos.Sources{Dirs: dirs, Whole: true}); err != nil {
		desired.Problems = []string{err.Error()}
	} else {
		desired = plugin.LoadFrom(command.Context(), merged, dirs).Desired()
	}
	for _, findings := range [][]string{desired.Problems, desired.Warnings} {
		for i := range findings {
			findings[i] = strings.ReplaceAll(findings[i], root, "")
		}
	}
	return terminal.WriteJSON(command.OutOrStdout(), api.ReadConfig{Desired: desired})
}
