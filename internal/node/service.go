package node

import (
	"context"
	"io/fs"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/stages"
)

// Hand gives a new desired state to the service, as the stages do at boot.
func (s *Node) Hand(ctx context.Context, desired domain.Desired) error {
	files, err := stages.Files(desired)
	if err != nil {
		return err
	}
	// Before the desired state, whose new date is what wakes the service.
	if err := s.machine.Disk.Remove(paths.ResetHold); err != nil {
		return err
	}
	for _, file := range files {
		if err := s.machine.Disk.Write(file.Path, []byte(file.Content), fs.FileMode(file.Permissions)); err != nil {
			return err
		}
	}
	if err := s.units().Reload(ctx); err != nil {
		return err
	}
	return s.units().Start(ctx, systemd.Service)
}

// ResetNow resets the node.
func (n *Node) ResetNow(ctx context.Context, force bool) error {
	return n.claims().forCommand(ctx, func() error { return n.reset(ctx, force) })
}
