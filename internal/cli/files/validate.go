// Package files has the commands that make and check cloud-configs, and need no cluster.
package files

import (
	"fmt"

	"github.com/spf13/cobra"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/reading"
)

// validation is what `validate -o json` prints.
type validation struct {
	Valid             bool              `json:"valid"`
	KubernetesVersion domain.Version    `json:"kubernetesVersion"`
	Files             []string          `json:"files"`
	Problems          []reading.Problem `json:"problems"`
	Warnings          []reading.Problem `json:"warnings"`
}

func ValidateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check cloud-configs before the machines ship",
		Long: `Check cloud-configs as a node would at boot. "-" is standard input.

Several files are also checked as the nodes of one cluster: one init, the same
token, endpoint and networking, and distinct names and addresses.

Exits 0 if all is well (warnings included), 1 for a bad config, 2 for a wrong call.`,
		Example: `  kairos-kubeadm validate cp1.yaml
  kairos-kubeadm validate --kubernetes-version 1.33.4 site/*.yaml
  envsubst < node.yaml | kairos-kubeadm validate -o json -`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: terminal.CompleteYAMLFiles,
	}
	version, output := terminal.KubernetesVersionFlag(command), terminal.OutputFlag(command)
	command.RunE = func(command *cobra.Command, names []string) error {
		inputs, err := terminal.ReadInputs(names, command.InOrStdin())
		if err != nil {
			return err
		}
		v := validate(inputs, version.Resolve(command, inputs))
		if output.JSON() {
			err = terminal.WriteJSON(command.OutOrStdout(), v)
		} else {
			err = v.print(command)
		}
		if err == nil && !v.Valid {
			return terminal.ExitError{Code: terminal.ExitFailure}
		}
		return err
	}
	return command
}

func validate(inputs []terminal.Input, version domain.Version) validation {
	// Scripts get empty lists rather than null.
	v := validation{KubernetesVersion: version, Problems: []reading.Problem{}, Warnings: []reading.Problem{}}
	var results []config.Result
	for _, in := range inputs {
		result := in.Load(version)
		results = append(results, result)
		v.Files = append(v.Files, in.Name)
		v.Problems = append(v.Problems, result.Problems...)
		v.Warnings = append(v.Warnings, result.Warnings...)
	}
	v.Problems = append(v.Problems, config.CheckCluster(results)...)
	if v.Valid = len(v.Problems) == 0; v.Valid {
		// Held back until then, so that it does not bury the mistakes.
		for _, result := range results {
			v.Warnings = append(v.Warnings, result.Advice()...)
		}
	}
	return v
}

func (v validation) print(command *cobra.Command) error {
	terminal.PrintFindings(command, v.Problems, v.Warnings)
	if !v.Valid {
		return nil
	}
	subject := v.Files[0] + " is valid"
	if len(v.Files) > 1 {
		subject = fmt.Sprintf("%d files are valid as one cluster", len(v.Files))
	}
	_, err := fmt.Fprintf(command.OutOrStdout(), "%s for Kubernetes %s\n", subject, v.KubernetesVersion)
	return err
}
