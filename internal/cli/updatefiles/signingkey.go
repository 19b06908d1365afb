package updatefiles

import (
	"fmt"

	"aead.dev/minisign"
	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/workstation/updatebuild"
)

// KeyFlag adds --key to a command that signs. The function reads that key, and asks for its password if it has one.
func KeyFlag(command *cobra.Command) func() (minisign.PrivateKey, error) {
	path := command.Flags().String("key", defaultKey, "the `file` with the private key that signs")
	return func() (minisign.PrivateKey, error) {
		key, err := updatebuild.ReadKey(*path, askPassword(command, "The password of "+*path+": "))
		if err != nil {
			return key, fmt.Errorf("--key: %w", err)
		}
		return key, nil
	}
}
