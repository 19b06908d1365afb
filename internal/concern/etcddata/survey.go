package etcddata

import (
	"cmp"
	"context"
	"slices"
	"time"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/crash"
	"kairos-kubeadm/internal/driver/etcd"
)

const (
	// Hashing reads the whole database, so it is rare, and keeps clear of a boot.
	firstComparison = 10 * time.Minute
	compareEvery    = 6 * time.Hour
	// compareAgain is for a difference, and for members that could not be compared.
	compareAgain = 30 * time.Second
)

// watch is what must be seen twice before it counts.
type watch struct {
	// died is the run of etcd that was first found to have died of its data, and again says that another has.
	died  string
	again bool
	// last is the latest run that was found dead, and mended the latest before a repair, whose log is of other data.
	last, mended string

	compared    time.Time
	pause       time.Duration
	differences []etcd.Comparison

	// members and repairs are what it was seen of. It says nothing of a member that has been replaced or rebuilt since.
	members []uint64
	repairs int
}

// Survey sets the node's facts of etcd, for the rooms after it.
func Survey() concern.Rule {
	w := watch{compared: time.Now(), pause: firstComparison}
	return concern.Of[struct{}]{Name: "etcd survey", Observe: func(ctx context.Context, n *concern.Node) struct{} {
		if n.InService() && n.IsControlPlane() {
			w.survey(ctx, n)
		}
		return struct{}{}
	}}
}

func (w *watch) survey(ctx context.Context, n *concern.Node) {
	if n.State.Move != nil {
		// The others may have moved too.
		n.AskAround(ctx)
	}
	cluster, _ := n.OwnEtcd() // What it cannot read keeps the control plane from being ready too.
	if cluster == nil {
		return
	}
	n.Etcd = concern.Etcd{Survey: cluster.Survey(ctx, n.Name()), Runs: true}
	w.forgetOutdated(n)
	w.lookForDamage(ctx, n)
	w.compare(ctx, n, cluster)
}

func (w *watch) forgetOutdated(n *concern.Node) {
	if members := n.Etcd.IDs(); len(members) > 0 && !slices.Equal(members, w.members) {
		w.members, w.differences = members, nil
	}
	if repairs := n.Repairs.Total(); repairs != w.repairs {
		w.repairs, w.mended, w.died, w.again = repairs, w.last, "", false
	}
}

func (w *watch) lookForDamage(ctx context.Context, n *concern.Node) {
	e := &n.Etcd
	if e.Own().Led && n.Cluster.ControlPlaneError == "" || n.State.Rejoin != nil || n.State.HoldsKubelet() {
		w.died, w.again = "", false
	} else if run, _ := n.Container(ctx, part.Etcd); run.Exited && run.ID != w.mended {
		w.last = run.ID
		log, _ := n.LastRun(ctx, part.Etcd)
		if etcd.DiedOfItsData(log) {
			e.Damage = crash.FatalLine(log)
		} else if etcd.WasRemoved(log) && e.Own().Name != "" {
			e.Damage = "its data is that of a member which has since been replaced"
		}
		if e.Damage != "" {
			// Once may be a fault of the memory, after which the same files serve.
			w.died = cmp.Or(w.died, run.ID)
			w.again = w.again || run.ID != w.died
		}
	}
	switch {
	case n.Found.EtcdLogApart || n.State.Rejoin != nil:
		// Only the directory `member` is ever set aside.
	case n.Found.EtcdMissing != "":
		e.Broken = n.Found.EtcdMissing + " is gone or empty"
	case e.Damage != "" && w.again:
		e.Broken = "etcd keeps dying of it, saying: " + e.Damage
	}
}

func (w *watch) compare(ctx context.Context, n *concern.Node, cluster *etcd.Cluster) {
	e := &n.Etcd
	if len(e.Members) < 2 || n.State.Rejoin != nil {
		w.differences = nil
		return
	}
	if e.Raised(etcd.Corrupt) {
		w.pause = min(w.pause, compareAgain)
	}
	if time.Since(w.compared) >= w.pause && e.Whole() {
		found, err := cluster.Compare(ctx, e.Survey)
		w.compared, w.pause = time.Now(), compareAgain
		if found.Differ {
			w.differences = append(w.differences[max(0, len(w.differences)-1):], found)
		} else if err == nil {
			w.differences, w.pause = nil, compareEvery
		}
		if len(w.differences) == 2 || err != nil {
			w.pause = firstComparison
		}
	}
	e.Differs = len(w.differences) == 2
	e.Odd = e.Differs && e.Whole() && slices.Contains(w.differences[0].Odd, e.Own().Name) && slices.Contains(w.differences[1].Odd, e.Own().Name)
}
