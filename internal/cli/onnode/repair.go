package onnode

import (
	"cmp"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
)

func repairCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "repair",
		Short: "Mend a control plane's damaged manifests, or free etcd's space",
		Long: `Mend what can be mended without losing anything. Run it on a control plane when "status" says so.
If a manifest is empty, damaged or gone, it is written anew from the cluster's settings.
Otherwise, and if etcd is full, it drops the old versions of objects, gives their space back, and takes writes again.`,
		Example: "  kairos-kubeadm repair",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			outcome, err := submit(command, api.Request{Command: api.Repair})
			if err == nil {
				command.PrintErrln(cmp.Or(outcome.Text, "There is nothing that this can repair."))
			}
			return err
		},
	}
}
