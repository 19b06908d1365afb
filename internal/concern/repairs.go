package concern

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/internal/store"
)

// Blocks.
const (
	RepairNotHolding api.Reason = "RepairNotHolding"
)

// UnlessFutile is the decision on a repair, or a block if that has been needed too often. dir is what keeps breaking.
func (f *Facts) UnlessFutile(repair *api.Decision, dir string) *api.Decision {
	if !f.Repairs.NotHolding(repair.Reason, f.Now) {
		return repair
	}
	f.Futile = true
	return api.Blocked(RepairNotHolding, "This has been done three times within a day and is needed again, so it is not repeated: %s "+
		"The disk %s, which holds %s, may be failing. See `journalctl -k` and replace it, or run `kairos-kubeadm repair` to go on.",
		repair.Message, cmp.Or(f.Devices[dir], "of this machine"), dir)
}

// Repair notes a repair for the status, the events and the metrics, and then runs it. Further attempts are not noted again.
func (n *Node) Repair(repair api.Repaired, work func() error) error {
	repair.At = time.Now().UTC().Truncate(time.Second)
	if _, err := state.RepairsFile.Load(n.Disk); errors.Is(err, store.ErrDamaged) {
		_ = n.Disk.Remove(paths.Repairs) // Otherwise the next line says so.
	}
	if err := state.RepairsFile.Update(n.Disk, func(all *state.Repairs) { all.Begin(repair) }); err != nil {
		return err
	}
	n.Log.Warn(repair.Text())
	if err := work(); err != nil {
		return err
	}
	return state.RepairsFile.Update(n.Disk, func(all *state.Repairs) { all.End(repair.Reason) })
}

// Halt stops the kubelet, and ends some of the control plane's components. Other pods keep running.
func (n *Node) Halt(ctx context.Context, components ...part.Name) error {
	if slices.Contains(components, part.Etcd) && !slices.Contains(components, part.APIServer) {
		// Without its etcd it lets requests hang, and the next kubelet would wait two minutes for it before it starts any pod.
		components = append(slices.Clone(components), part.APIServer)
	}
	err := n.Units().Stop(ctx, systemd.Kubelet)
	for _, component := range components {
		if err == nil {
			err = n.KillContainer(ctx, component)
		}
	}
	return err
}

// Authorities are the CAs, by their files' names.
var Authorities = []string{"ca", "front-proxy-ca", "etcd/ca"}

// RestartOwed says that the node's programs may hold certificates which have been replaced, and until when those last.
// A reboot restarts them too.
func (n *Node) RestartOwed() store.Note[time.Time] {
	return store.Note[time.Time]{Disk: n.Disk, Path: paths.RestartOwed}
}

// OweRestart keeps the earliest time.
func (n *Node) OweRestart(until time.Time) error {
	if noted, err := n.RestartOwed().Read(); err == nil && !noted.After(until) {
		return nil
	}
	return n.RestartOwed().Write(until)
}
