package onnode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/node"
)

func restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Bring the cluster back from a backup, with this node as its only control plane",
		Long: `Bring the cluster back from a backup, with this node as its only control plane.
BACKUP is a file, a name from "backup list", or "latest". It is verified before anything is changed,
and this node's present data is set aside. The other control planes then join anew; workers return by themselves.
The exit code is 0 if the node converges, otherwise 1.`,
		Example: `  kairos-kubeadm restore latest
  kairos-kubeadm restore latest --identity /run/key.txt   # from S3
  kairos-kubeadm restore /mnt/usb/backup.tar.gz --yes`,
		Args: cobra.ExactArgs(1),
	}
	output := terminal.OutputFlag(command)
	identity := command.Flags().StringP("identity", "i", "", "the `file` with the age private key, for a backup from S3; - is standard input")
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	force := command.Flags().Bool("force", false, "restore although other control planes still serve")
	timeout := command.Flags().Duration("timeout", defaultWait, "how long to wait; the service carries on after it")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *identity == "-" && !*yes {
			return errors.New("with the key on standard input nothing can be asked; add --yes")
		}
		key, err := readIdentity(command, *identity)
		if err != nil {
			return err
		}
		preview, begun, err := ThisNode(command).BeginRestore(command.Context(), node.RestoreRequest{
			Backup: args[0], Identity: key, Force: *force,
			Confirm: func(preview node.RestorePreview) bool {
				command.PrintErr(describeRestore(preview))
				return *yes || confirmed(command, "The cluster loses every change since then.")
			},
		})
		if !begun {
			return fmt.Errorf("nothing was changed: %w", err)
		} else if err != nil {
			return fmt.Errorf("the restore is begun, and goes on after `kairos-kubeadm apply` or a reboot: %w", err)
		}
		outcome := printStatus(command, waitForStatus(command, *timeout), output)
		if outcome == nil {
			command.PrintErr("\nThe cluster is restored. ")
		} else {
			command.PrintErr("\nThe service carries on; follow it with `kairos-kubeadm status --wait`. Do what follows once this node serves.\n")
		}
		command.PrintErr(describeRejoining(preview))
		return outcome
	}
	return command
}

func readIdentity(command *cobra.Command, path string) (io.Reader, error) {
	switch path {
	case "":
		return nil, nil //nolint:nilnil // A backup on the node needs none.
	case "-":
		return command.InOrStdin(), nil
	}
	if strings.HasPrefix(strings.ToUpper(path), "AGE-SECRET-KEY-") {
		return nil, errors.New("--identity takes a file, not the key itself")
	}
	key, err := os.ReadFile(path)
	return bytes.NewReader(key), err
}

func describeRestore(preview node.RestorePreview) string {
	var text strings.Builder
	m := preview.Manifest
	fmt.Fprintf(&text, "%s is sound. %s took it of the cluster %s, with Kubernetes %s, on %s UTC.\n",
		preview.Source, m.Node, archive.ShortID(m.ClusterID), m.Version, m.Created.UTC().Format(time.DateTime))
	fmt.Fprintf(&text, "%s becomes that cluster's only control plane.\n", preview.Node)
	if preview.Replaces {
		fmt.Fprintf(&text, "Its present keys go to %s, and its etcd data to set-aside-* in etcd's directory.\n", paths.SetAside)
	}
	for _, path := range preview.Files {
		fmt.Fprintf(&text, "%s is written.\n", path)
	}
	for _, warning := range preview.Warnings {
		fmt.Fprintf(&text, "warning: %s\n", warning)
	}
	return text.String()
}

func describeRejoining(preview node.RestorePreview) string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(preview.Manifest.ControlPlanes)), func(name string) bool { return name == preview.Node })
	who := "Any other control plane joins anew"
	if len(others) > 0 {
		who = "The other control planes (" + strings.Join(others, ", ") + ") join anew"
	}
	return who + `:
  - One that was wiped or replaced joins by itself when it boots.
  - On one that still has its old data, run:
      kairos-kubeadm reset --yes --force
      kairos-kubeadm apply
Workers return by themselves. One that joined after the backup was taken needs: systemctl restart kubelet
`
}
