package files

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/workstation/fleet"
	"kairos-kubeadm/internal/workstation/generate"
	"kairos-kubeadm/internal/workstation/inventory"
)

func generateSpare(command *cobra.Command, in terminal.Input, o generate.Options) error {
	if !inventory.IsFleetFile(in.Data) {
		return terminal.WrongCall{Err: errors.New("--spare needs a fleet file")}
	} else if command.Flags().Changed("site") {
		return terminal.WrongCall{Err: errors.New("a spare serves every site; leave --site out")}
	} else if err := terminal.RefuseWithFleet(command, "dir", "secrets", "init", "endpoint"); err != nil {
		return err
	}
	result, err := fleet.Parse(in.Name, in.Data).GenerateSpare(fleet.Options{Identity: o.Identity, Check: o.Check})
	if terminal.PrintFindings(command, result.Problems, result.Warnings); err != nil {
		return err
	} else if len(result.Problems) > 0 {
		return terminal.ExitError{Code: terminal.ExitFailure}
	}
	file := result.Files[0]
	text := fmt.Sprintf("%s: %s\n", file.Path, tense(file.Change, o.Check))
	for _, difference := range file.Differences {
		text += "  " + difference + "\n"
	}
	if o.Check {
		text += "Nothing was written.\n"
	}
	_, err = fmt.Fprint(command.OutOrStdout(), text)
	if result.NewSecrets && !o.Check {
		command.PrintErrf("The spares' new key is in %s: back that up, and commit %s.\n", result.SecretsFile, generate.SpareKeyPath(in.Name))
	}
	return err
}
