package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/driver/kubeadm"
)

// version and commit are set by the linker, in scripts/build.sh.
var version, commit string

// buildVersion falls back on what the Go tool learnt from version control.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// buildCommit falls back in the same way.
func buildCommit() string {
	if commit != "" {
		return commit
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return "unknown"
}

// minors is a range of Kubernetes releases, such as 1.29 to 1.37.
type minors struct {
	Oldest string `json:"oldest"`
	Newest string `json:"newest"`
}

func versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "version",
		Short:             "Print this program's version, and the Kubernetes versions that it supports",
		Example:           "  kairos-kubeadm version -o json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		build := struct {
			Version    string `json:"version"`
			Go         string `json:"go"`
			Platform   string `json:"platform"`
			Commit     string `json:"commit"`
			Kubernetes minors `json:"kubernetes"`
		}{
			buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, buildCommit(),
			minors{fmt.Sprintf("1.%d", kubeadm.OldestMinor), fmt.Sprintf("1.%d", kubeadm.NewestMinor)},
		}
		if output.JSON() {
			return writeJSON(command.OutOrStdout(), build)
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "kairos-kubeadm %s (%s, %s)\nCommit:     %s\nKubernetes: %s to %s\n",
			build.Version, build.Go, build.Platform, build.Commit, build.Kubernetes.Oldest, build.Kubernetes.Newest)
		return err
	}
	return command
}
