package restore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/boltdb"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/command"
)

// damage says that data is of no use, where another error says only that it could not be used now.
type damage struct{ error }

// beginRebuild makes new data for etcd from the best source there is, and records that. Until then the node's data is untouched.
// id is the entry for the lineage, or "" if nobody has asked.
func (n *facts) beginRebuild(ctx context.Context, id string) error {
	reason := RebuildEtcd
	if id != "" {
		reason = Recover
	}
	lost, err := n.buildFromOwnData(ctx)
	if damaged, ok := errors.AsType[damage](err); ok {
		n.Log.Warnf("This node's own data is of no use: %v", damaged)
		return n.beginFromBackup(ctx, reason, damaged)
	} else if err != nil {
		return err
	}
	repair := api.Repaired{Reason: reason, Lost: lost, Message: "etcd was rebuilt from this node's own database, as the cluster's only member."}
	return n.Repair(repair, func() error {
		return n.Remember(func(stored *state.Node) { stored.Rebuild, stored.Rejoin = &state.Rebuild{ID: id}, nil })
	})
}

func (n *facts) rebuiltData() string { return filepath.Join(n.Files().RebuildDir(), restoredEtcd) }

// buildFromOwnData returns what that loses.
func (n *facts) buildFromOwnData(ctx context.Context) (lost string, err error) {
	files := n.Files()
	switch rebuild := n.State.Rebuild; {
	case rebuild != nil && !rebuild.Installed:
		return "", errors.New("a recovery is under way; see `kairos-kubeadm status`")
	case n.Found.EtcdDisowned:
		return "", damage{errors.New("it is another cluster's")}
	case rebuild != nil && n.Etcd.Broken != "":
		return "", damage{errors.New("etcd dies of what was rebuilt from it too")}
	}
	if err := n.room.StartRuntime(ctx, n.Node); err != nil {
		return "", err
	}
	pod, err := n.Manifest(part.Etcd)
	if err != nil {
		return "", err
	}
	// So that nothing is written between the copy and the change.
	if err := cmp.Or(n.Halt(ctx, part.StaticPods[1:]...), n.Disk.Remove(files.RebuildDir()), n.Disk.MakeDirs(files.RebuildDir(), 0o700)); err != nil {
		return "", err
	}
	job := etcd.Restore{Name: cmp.Or(pod.EtcdSetting("name"), n.Name()), PeerURL: pod.EtcdSetting("initial-advertise-peer-urls"), Token: rand.Text()}
	if job.Snapshot, job.Database, err = n.ownDatabase(ctx); err != nil {
		return "", err
	}
	image, err := n.Runtime().Find(ctx, pod.Image())
	if err == nil {
		err = n.runRestoreTool(ctx, cmp.Or(image, pod.Image()), files.Layout.EtcdDir, job, n.rebuiltData())
	}
	if failed, ran := errors.AsType[*command.Error](err); ran && etcd.DiedOfItsData(strings.Split(failed.Stderr, "\n")) {
		return "", damage{err}
	}
	switch {
	case len(n.State.FormerPeers) > 0:
		lost = "any write that only the other control planes had"
	case job.Database:
		lost = "any write of the last moment before etcd stopped"
	}
	return lost, err
}

// ownDatabase prefers a snapshot of the running member, which may hold the last copy. bare says that it is the member's own file.
func (n *facts) ownDatabase(ctx context.Context) (path string, bare bool, err error) {
	files := n.Files()
	database, snapshot := filepath.Join(files.EtcdData(), "snap/db"), filepath.Join(files.RebuildDir(), "snapshot.db")
	cluster, err := n.OwnEtcd()
	if cluster == nil {
		return "", false, err
	}
	// A snapshot is of no use then, since older versions of etcd open the file anew for one.
	if held := boltdb.HeldOpen(n.Disk, database); held != "" {
		return snapshot, true, n.rescue(ctx, held, snapshot)
	}
	var size int64
	if own := cluster.Survey(ctx, n.Name()).Own(); own.Answers {
		path, size = snapshot, 2*own.Size
	} else if info, err := n.Disk.Stat(database); errors.Is(err, fs.ErrNotExist) && n.EtcdDataLost() {
		return "", false, damage{errors.New(database + " is gone")}
	} else if err != nil {
		return "", false, err
	} else {
		path, size, bare = database, info.Size(), true
	}
	if err := archive.CheckFits(n.Disk, files.RebuildDir(), size+etcdLogSize); err != nil {
		return "", false, err
	}
	n.Progress("Checking this node's own database.")
	if bare {
		err = n.KillContainer(ctx, part.Etcd)
	} else {
		err = cluster.Snapshot(ctx, snapshot)
	}
	if err != nil {
		return "", false, err
	}
	fault, err := boltdb.Examine(ctx, n.Machine, path, etcd.KeysBucket)
	if fault != "" {
		err = damage{fmt.Errorf("its database fails its check (%s)", fault)}
	}
	return path, bare, err
}

// rescue copies the last copy while etcd runs on. A write in between may spoil that, which is no damage.
func (n *facts) rescue(ctx context.Context, held, target string) error {
	info, err := n.Disk.Stat(held)
	if err != nil {
		return err
	}
	if err := archive.CheckFits(n.Disk, filepath.Dir(target), 2*info.Size()+etcdLogSize); err != nil {
		return err
	}
	if err := n.Disk.Copy(held, target); err != nil {
		return err
	}
	fault, err := boltdb.Examine(ctx, n.Machine, target, etcd.KeysBucket)
	if fault != "" {
		return fmt.Errorf("the copy of etcd's deleted database fails its check (%s); try again", fault)
	}
	return err
}

// beginFromBackup records a restore of the newest local backup of this cluster that verifies. Those in S3 need the operator's key.
func (n *facts) beginFromBackup(ctx context.Context, reason api.Reason, cause error) error {
	directory := archive.DirectoryOf(n.Disk, n.Config.Backup)
	entries, err := directory.List()
	if err = cmp.Or(err, n.Disk.Remove(n.Files().RebuildDir())); err != nil {
		return err
	}
	why := "this node has no backup of its cluster"
	for _, entry := range slices.Backward(entries) {
		if id := n.State.Member.ClusterID; entry.Cluster != cmp.Or(archive.ShortID(id), entries[len(entries)-1].Cluster) {
			continue
		}
		restore, preview, err := n.prepare(ctx, api.Request{Subject: directory.Path(entry.Name)})
		// During a rotation the node has two, and a backup one of them.
		if err == nil && !pki.HasPin(n.Disk.Content(filepath.Join(restore.Directory, archive.KeysFolder, "ca.crt")), n.Found.CAHashes) {
			err = fmt.Errorf("%w: it has another CA than this node", archive.ErrDamaged)
		}
		if err != nil {
			n.dropUnusedRestores()
			// Only one that is itself of no use gives way to an older one, which would lose more.
			if why = entry.Name + " cannot be used: " + err.Error(); errors.Is(err, archive.ErrDamaged) {
				n.Log.Warn(why)
				continue
			} else if _, ofThisMachine := errors.AsType[syscall.Errno](err); ofThisMachine || ctx.Err() != nil {
				return err
			}
			break
		}
		restore.Unasked = reason == RebuildEtcd
		repair := api.Repaired{
			Reason: reason, Message: fmt.Sprintf("etcd's data was of no use (%v), so the backup %s was restored.", cause, entry.Name),
			Lost: "every write since " + api.Day(preview.Manifest.Created),
		}
		return n.record(ctx, restore, time.Since(preview.Manifest.Created), repair)
	}
	return api.Blocked(concern.EtcdDamaged, "etcd's data on this control plane is of no use (%v), and %s. "+
		"Run `kairos-kubeadm restore` with a backup from S3 or from another machine.", cause, why)
}

// installRebuilt leaves the kubelet stopped, to be started like any member's.
func (n *facts) installRebuilt(ctx context.Context) error {
	files, built := n.Files(), filepath.Join(n.rebuiltData(), "member")
	if err := n.Halt(ctx, part.StaticPods...); err != nil {
		return err
	}
	switch n.Disk.Exists(built) {
	case machine.Unknown:
		return fmt.Errorf("%s cannot be read; check the disk", built)
	case machine.Yes:
		if err := files.SetAside(nil, true); err != nil {
			return err
		}
		if err := n.Disk.Move(built, files.EtcdData()); err != nil {
			return err
		}
	case machine.No:
	}
	if err := cmp.Or(n.Disk.Sync(files.Layout.EtcdDir), n.Disk.Remove(files.RebuildDir())); err != nil {
		return err
	}
	return n.Remember(func(stored *state.Node) { stored.Rebuild.Installed = true })
}

func (n rebuilding) finishRebuild(ctx context.Context) error {
	lineage, err := n.takeOver(ctx, n.State.Member.Lineage, n.State.Rebuild.ID)
	if err != nil {
		return err
	}
	return n.Remember(func(stored *state.Node) {
		stored.Rebuild, stored.FormerPeers, stored.Member.Lineage, stored.Member.BackupOwed = nil, nil, lineage, true
	})
}

// takeOver tells former members to give way, if there is an id, and forgets them until they have.
func (n *facts) takeOver(ctx context.Context, known state.Lineage, id string) (lineage state.Lineage, err error) {
	admin, err := n.AdminAt(n.Found.APIAddress)
	if err != nil {
		return nil, err
	}
	defer admin.Client.Close()
	if err := concern.UpdateRecord(ctx, admin.Client, func(record *concern.Record) {
		record.Lineage = record.Lineage.Then(known, id)
		lineage = record.Lineage
	}); err != nil {
		return nil, err
	}
	return lineage, n.Exclusively(ctx, admin, concern.HasQuorum, func(ctx context.Context) error { return n.forgetFormerControlPlanes(ctx, admin) })
}
