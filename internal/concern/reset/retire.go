package reset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	RetireMachine api.Reason = "RetireMachine"
	FinishRetire  api.Reason = "FinishRetire"
)

// Blocks.
const (
	Retired api.Reason = "Retired"
)

// Retire is a reset after which the machine has no secret of the cluster's, and stays out. It also takes one that is in no cluster.
func (r *Room) Retire() concern.Command {
	return concern.Command{
		Name: api.Retire, Interrupts: true, Check: checkRetire,
		Fit: func(n *concern.Node, request api.Request) error {
			if err := fit(n, request); !errors.Is(err, ErrNoCluster) {
				return err
			}
			return nil
		},
		Action: RetireMachine, Message: "Retiring this machine.", WaitsFor: []api.Reason{engine.LockHeld},
		Run: func(ctx context.Context, n *concern.Node, request *engine.Request) error {
			return (&facts{Node: n, room: r, retiring: true}).retire(ctx, request)
		},
	}
}

func checkRetire(ctx context.Context, n *concern.Node, request *engine.Request) error {
	return consent(ctx, request, "This deletes the machine's keys, pods, etcd data, backups and `cluster:` block for good.", dispensable(ctx, n), backupsDispensable(n))
}

// backupsDispensable is nil if each backup that would be erased is of the cluster that goes on without this control plane.
func backupsDispensable(n *concern.Node) error {
	directory := archive.DirectoryOf(n.Disk, n.Config.Backup)
	doomed, err := ownBackups(directory, n.Name())
	if err != nil {
		return fmt.Errorf("its backups cannot be listed (%w)", err)
	}
	if standard := archive.DirectoryOf(n.Disk, domain.BackupSettings{}); standard.Dir != directory.Dir {
		earlier, err := standard.List()
		if doomed = append(doomed, earlier...); err != nil {
			return fmt.Errorf("its backups cannot be listed (%w)", err)
		}
	}
	for _, entry := range doomed {
		if !n.InService() || !n.IsControlPlane() || entry.Cluster != archive.ShortID(n.State.Member.ClusterID) {
			return fmt.Errorf("the backup %s may be the only copy of a cluster that this machine is no control plane of", entry.Name)
		}
	}
	return nil
}

func (n *facts) retire(ctx context.Context, request *engine.Request) error {
	var err error
	switch {
	case n.Disk.Exists(paths.Retired) == machine.Yes:
		// A cloud-config may have been put back.
		err = n.noteRetired(func(r *state.Retired) { r.Erased = false })
	case n.State.Reset != nil || errors.Is(fit(n.Node, request.Request), ErrNoCluster):
		err = n.pointOfNoReturn(n.State.FormerPeers)
	default:
		err = n.leave(ctx, request)
	}
	if err != nil {
		return err
	}
	request.Result(api.Outcome{Changed: true})
	if err := n.finishRetire(ctx); err != nil {
		return err
	}
	record, err := state.RetiredFile.Load(n.Disk)
	request.Result(api.Outcome{Changed: true, Text: leftBehind(record)})
	return err
}

func (n *facts) noteRetired(change func(*state.Retired)) error {
	return state.RetiredFile.Update(n.Disk, change)
}

// markRetired comes before the reset is recorded, since a reset alone would end in a join at the next boot.
func (n *facts) markRetired() error {
	volumes := cmp.Or(n.Config.Storage, &domain.Storage{Path: domain.DefaultVolumesPath}).Path
	return n.noteRetired(func(r *state.Retired) {
		if r.At.IsZero() {
			r.Node, r.At, r.Volumes, r.Withdrawn = n.Name(), time.Now().UTC().Truncate(time.Second), volumes, n.withdrawn
			last := n.HoldsData() && !n.withdrawn && len(n.State.FormerPeers) == 0
			r.Backups, r.Listed = archive.DirectoryOf(n.Disk, n.Config.Backup).Dir, n.Found.Kubeconfig != machine.No && !last
		}
	})
}

func (n *facts) finishRetire(ctx context.Context) error {
	record, err := state.RetiredFile.Load(n.Disk)
	if err != nil {
		return err
	}
	return engine.Operation[state.Retired]{
		{Run: n.removeNode},
		{Enter: func(r *state.Retired) { r.Left = true }, Entered: func(r state.Retired) bool { return r.Left }, Run: n.wipeAll},
		{Enter: func(r *state.Retired) { r.Wiped = true }, Entered: func(r state.Retired) bool { return r.Wiped }, Run: func(ctx context.Context) error {
			return n.erase(ctx, record)
		}},
		{Enter: func(r *state.Retired) { r.Erased = true }},
	}.Resume(ctx, record, n.noteRetired)
}

// wipeAll spares none of the keys that were there before the node joined, since they are the cluster's too.
func (n *facts) wipeAll(ctx context.Context) error {
	if err := n.pointOfNoReturn(n.State.FormerPeers); err != nil {
		return err
	}
	n.State.Given = nil
	return n.wipe(ctx)
}

func (n *facts) observeRetired() {
	switch n.Disk.Exists(paths.Retired) {
	case machine.No:
	case machine.Unknown:
		n.MayBeRetired = true
	default:
		record, err := state.RetiredFile.Load(n.Disk)
		n.Retired, n.RetiredError = &record, concern.ErrorText(err)
	}
}

func (n *facts) retiredStep() *api.Decision {
	if n.RetiredError != "" {
		return api.Blocked(Retired, "This machine has been retired, and joins no cluster. It may still hold secrets: %s.", n.RetiredError)
	}
	if !n.Retired.Erased {
		return api.Act(FinishRetire, "Finishing the retirement of this machine, which was interrupted.")
	}
	return api.Blocked(Retired, "This machine was retired on %s, and joins no cluster. To use it again, delete %s, give it a cloud-config, and reboot.",
		api.Day(n.Retired.At), paths.Retired).With([]string{leftBehind(*n.Retired)})
}

func leftBehind(record state.Retired) string {
	text := "Your volumes were left as they are, such as those in " + record.Volumes + "."
	if record.Listed {
		text += fmt.Sprintf(" The cluster may still list this machine: run `kairos-kubeadm remove-node %s` on a control plane.", record.Node)
	}
	return text
}
