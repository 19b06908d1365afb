package concern

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/state"
)

// Change alters a member's files in a way that can be undone. It copies them, records what is about to happen, and runs work.
// outcome is stored in the same write that ends the change.
func (n *Node) Change(ctx context.Context, change state.Change, outcome func(*state.Member), work ...Stage) error {
	begin := Stage{Enter: func(stored *state.Node) { stored.Change = &change }, Entered: func(stored state.Node) bool { return stored.Change != nil }}
	return n.Operate(ctx, slices.Concat([]Stage{{Run: n.checkpoint}, begin}, work, []Stage{n.EndChange(outcome)})...)
}

func (n *Node) checkpoint(context.Context) error {
	if err := n.Files().Checkpoint(); err != nil {
		return fmt.Errorf("copy the node's files: %w", err)
	}
	return nil
}

// EndChange is a change's last stage. outcome may be nil.
func (n *Node) EndChange(outcome func(*state.Member)) Stage {
	return Stage{
		Enter: func(stored *state.Node) {
			if stored.Change = nil; outcome != nil {
				outcome(stored.Member)
			}
		},
		Run: func(context.Context) error { return n.Files().DropCheckpoint() },
	}
}

// RestoreFiles puts the checkpoint's copies of some files back, and has the kubelet take them up.
func (n *Node) RestoreFiles(ctx context.Context, changed []string) error {
	if err := n.Files().Restore(changed); err != nil {
		return err
	}
	// A kubelet that has not reached an API server since it started may never start the successor of a static pod.
	if slices.ContainsFunc(changed, func(name string) bool {
		return filepath.Dir(name) == paths.Kubelet || filepath.Dir(name) == paths.Manifests
	}) {
		return n.Units().Restart(ctx, systemd.Kubelet)
	}
	return n.Units().Start(ctx, systemd.Kubelet)
}

// SettingsInput is what a member weighs a file against.
func (n *Node) SettingsInput(file domain.ClusterContext, patches map[part.Name]string) settings.Input {
	member := n.State.Member
	in := settings.Input{
		Version: n.Version, File: file, Accepted: file, Generation: member.Generation,
		Adopted: member.Adopted, Live: n.Cluster.Live, History: n.Cluster.Record.Settings,
		Applied: member.Applied, Patches: patches,
	}
	if member.Cluster != nil {
		in.Accepted = *member.Cluster
	}
	return in
}
