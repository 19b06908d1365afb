package node

import (
	"context"
	"os"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/stages"
	"kairos-kubeadm/utils/atomicfile"
)

// Hand gives a new desired state to the service, as the stages do at boot.
func Hand(ctx context.Context, desired domain.Desired) error {
	files, err := stages.Files(desired)
	if err != nil {
		return err
	}
	// Before the desired state, whose new date is what wakes the service.
	if err := atomicfile.Remove(paths.ResetHold); err != nil {
		return err
	}
	for _, file := range files {
		if err := atomicfile.Write(file.Path, []byte(file.Content), os.FileMode(file.Permissions)); err != nil {
			return err
		}
	}
	if err := systemd.Reload(ctx); err != nil {
		return err
	}
	return systemd.Start(ctx, systemd.Service)
}

// ResetNow resets the node.
func (n *Node) ResetNow(ctx context.Context, force bool) error {
	return withoutService(ctx, func() error { return n.reset(ctx, force) })
}
