package onnode

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/report/bundle"
	"kairos-kubeadm/internal/workstation/remote"
)

func logsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "logs [SOURCE]",
		Short: "Print the last lines of a log, without secrets",
		Long: "Print the last lines of a log, without secrets. It needs no Kubernetes API.\n\nSOURCE is one of: " +
			strings.Join(bundle.LogSources, ", ") + ".\nWithout SOURCE, it prints the log of the " + bundle.LogSources[0] + ".",
		Example: `  kairos-kubeadm logs --node cp1
  kairos-kubeadm logs etcd --all --lines 20
  kairos-kubeadm logs kubelet --node till1 --follow`,
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), knownSource), ValidArgs: bundle.LogSources,
	}
	output := terminal.OutputFlag(command)
	lines := command.Flags().IntP("lines", "n", 200, fmt.Sprintf("how many lines to print, up to %d", bundle.MostLogLines))
	follow := command.Flags().BoolP("follow", "f", false, "keep printing new lines; with -o json, one object on each line")
	command.PreRunE = func(*cobra.Command, []string) error {
		if *lines < 1 || *lines > bundle.MostLogLines {
			return fmt.Errorf("--lines must be from 1 to %d", bundle.MostLogLines)
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		source := append(args, bundle.LogSources[0])[0]
		log, err := readLog(command, source, *lines)
		if err != nil {
			return err
		} else if output.JSON() && !*follow {
			return terminal.WriteJSON(command.OutOrStdout(), append([]api.LogLine{}, log...))
		} else if len(log) == 0 && !*follow {
			command.PrintErrf("There is no log of %s here.\n", source)
		}
		for last := (api.LogLine{}); ; {
			if len(log) > 0 {
				if err := printLog(command, log, output); err != nil {
					return err
				}
				last = log[len(log)-1]
			}
			if !*follow || !remote.Pause(command.Context()) || !remote.Pause(command.Context()) {
				return nil
			}
			// A machine that reboots is followed again when it is back.
			if log, err = readLog(command, source, followedLines); remote.IsRefusal(err) {
				return err
			}
			log = log[slices.IndexFunc(log, func(l api.LogLine) bool { return l.Time.Equal(last.Time) && l.Text == last.Text })+1:]
		}
	}
	anywhere(command, reach{check: func(_ []string, several bool) error {
		if several && *follow {
			return errors.New("--follow is for one machine")
		}
		return nil
	}})
	return command
}

// followedLines is the most that --follow catches up with in one look.
const followedLines = 1000

func readLog(command *cobra.Command, source string, lines int) ([]api.LogLine, error) {
	if node := far(command); node != nil {
		return node.Logs(command.Context(), source, lines)
	}
	return onDisk(command).Log(command.Context(), source, lines)
}

func printLog(command *cobra.Command, log []api.LogLine, output *terminal.OutputFormat) error {
	var text strings.Builder
	for _, line := range log {
		if output.JSON() {
			_ = json.NewEncoder(&text).Encode(line) // It is a time and a text.
		} else {
			fmt.Fprintf(&text, "%s %s\n", line.Time.Local().Format(time.DateTime), api.Printable(line.Text))
		}
	}
	return show(command, text.String())
}

func knownSource(_ *cobra.Command, args []string) error {
	if len(args) == 0 || slices.Contains(bundle.LogSources, args[0]) {
		return nil
	}
	return fmt.Errorf("there is no log %q; choose from: %s", args[0], strings.Join(bundle.LogSources, ", "))
}
