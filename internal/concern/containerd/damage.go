package containerd

import (
	"context"
	"fmt"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/boltdb"
	"kairos-kubeadm/internal/machine"
)

// examine checks the databases that containerd should have open and does not. sound has the versions of those that have passed.
func (n *facts) examine(ctx context.Context, sound map[string]string) {
	if n.store.Root == "" {
		return
	}
	for _, path := range n.store.Databases() {
		info, err := n.Disk.Stat(path)
		// One that is about to be started for the first time in this boot gets its chance.
		if err != nil || n.Unit.Wanted != machine.Yes && n.Launched("containerd") != machine.Yes || n.Disk.Locked(path) {
			continue
		}
		version := fmt.Sprint(info.Size(), info.ModTime())
		if sound[path] == version {
			continue
		}
		// A check that fails says nothing of the file.
		if damage, err := boltdb.Examine(ctx, n.Machine, path); damage != "" {
			n.Damaged = path
			return
		} else if err == nil {
			sound[path] = version
		}
	}
}

// clear leaves containerd and the kubelet stopped. They are started in their order, with the images' import between.
func (n *facts) clear(ctx context.Context) error {
	if err := n.Units().Stop(ctx, containerdUnit); err != nil {
		return err
	}
	// Again, now that nothing is writing it.
	damage, err := boltdb.Examine(ctx, n.Machine, n.Damaged)
	if damage == "" {
		return err
	}
	repair := api.Repaired{
		Reason: ClearRuntime,
		Message: fmt.Sprintf("containerd's database %s was damaged (%s), and was set aside. Containers started anew, with their volumes; "+
			"images were imported again, and those from a registry are pulled again.", n.Damaged, damage),
	}
	if n.store.LeavesNetworks() {
		repair.Message += " Reboot if a hostPort does not answer."
	}
	return n.Repair(repair, func() error {
		if err := n.Halt(ctx); err != nil {
			return err
		}
		return n.store.Clear(ctx, n.Damaged)
	})
}
