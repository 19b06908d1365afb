// Command kairos-kubeadm is a Kairos cluster provider that drives kubeadm. The
// one binary is the Kairos plugin, the node's service and the operator's command.
package main

import (
	"os"

	_ "kairos-kubeadm/internal/base/startup" // It speeds up each start.
	"kairos-kubeadm/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
