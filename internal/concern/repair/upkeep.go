package repair

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	DefragmentEtcd api.Reason = "DefragmentEtcd"
	FreeEtcd       api.Reason = "FreeEtcd"
	RaiseQuota     api.Reason = "RaiseQuota"
	DisarmEtcd     api.Reason = "DisarmEtcd"
)

const quotaFlag = "quota-backend-bytes"

// again is the pause after upkeep that has not helped.
var again = engine.Backoff{First: time.Minute, Longest: time.Hour}

type upkeep struct {
	*concern.Node `json:"-"`
	// Quota is that of the running member, and Wanted the file's.
	Quota, Wanted int64
	// Agree says that the members have just been found to hold the same data. It is asked only under the alarm CORRUPT.
	Agree bool
	// Full is why freeing has lately failed, or "".
	Full  string
	freed *engine.Tries
}

// Upkeep keeps etcd within its quota. It loses nothing, so it is never given up as futile.
func Upkeep() concern.Rule {
	var freed engine.Tries
	return concern.Of[upkeep]{
		Name: "etcd upkeep", Needs: concern.KubeletStarted,
		Observe: func(ctx context.Context, n *concern.Node) upkeep { return observeUpkeep(ctx, n, &freed) }, Decide: upkeep.decide,
		Actions: engine.Actions[upkeep]{DefragmentEtcd: upkeep.defragment, FreeEtcd: upkeep.free, RaiseQuota: upkeep.raiseQuota, DisarmEtcd: upkeep.disarm},
	}
}

func observeUpkeep(ctx context.Context, n *concern.Node, freed *engine.Tries) upkeep {
	found := upkeep{Node: n, freed: freed}
	if !n.Etcd.Runs {
		return found
	}
	found.Quota = n.EtcdQuota()
	found.Wanted, _ = strconv.ParseInt(n.Config.Kubeadm.Cluster.Arg(quotaFlag, "etcd", "local", "extraArgs"), 10, 64) // What is no number raises nothing.
	if !n.Etcd.Raised(etcd.NoSpace) {
		*freed = engine.Tries{}
	} else if again.Pauses(*freed, found.goal()) {
		found.Full = freed.Error
	}
	if n.Etcd.Raised(etcd.Corrupt) && n.Etcd.Own().Leads {
		if cluster, _ := n.OwnEtcd(); cluster != nil {
			comparison, err := cluster.Compare(ctx, n.Etcd.Survey)
			found.Agree = err == nil && !comparison.Differ
		}
	}
	return found
}

func (n upkeep) goal() string { return fmt.Sprint(n.Goal(), n.Quota) }

// decide leaves the alarms to the leader, since no Lease can be written under one.
func (n upkeep) decide(p *engine.Plan) {
	switch own, full := n.Etcd.Own(), n.Etcd.Raised(etcd.NoSpace); {
	case n.Agree:
		p.Add(api.Act(DisarmEtcd, "Taking back etcd's alarm CORRUPT, since its members hold the same data."))
	case full && n.Wanted > n.Quota && n.State.Change == nil:
		p.Add(api.Act(RaiseQuota, "Restarting etcd with a quota of %d MiB.", n.Wanted>>20))
	case full && n.Full != "":
		p.Add(api.Blocked(concern.EtcdFull, "%s", n.Full))
	case full && own.Leads:
		p.Add(api.Act(FreeEtcd, "Dropping old versions of objects from etcd, which is full."))
	case len(n.Etcd.Alarms) == 0 && n.Etcd.Whole() && own.Size > n.Quota/2 && own.Size-own.InUse > n.Quota/8 && n.State.Change == nil:
		p.Add(api.Act(DefragmentEtcd, "Giving back the free part of this member's database, before etcd's quota is near."))
	}
}

func (n upkeep) withEtcd(repair api.Repaired, work func(*etcd.Cluster) error) error {
	cluster, err := n.OwnEtcd()
	if cluster == nil {
		return err
	}
	return n.Repair(repair, func() error { return work(cluster) })
}

func (n upkeep) defragment(ctx context.Context) error {
	return n.WithAdmin(func(admin concern.Admin) error {
		return n.Exclusively(ctx, admin, everyMember, func(ctx context.Context) error {
			repair := api.Repaired{Reason: DefragmentEtcd, Message: "etcd's database had passed half of its quota, and was defragmented."}
			return n.withEtcd(repair, func(cluster *etcd.Cluster) error { return cluster.Defragment(ctx, n.Etcd.Own()) })
		})
	})
}

func (n upkeep) free(ctx context.Context) error {
	repair := api.Repaired{Reason: FreeEtcd, Message: "etcd was full (alarm NOSPACE), so old versions of objects were dropped and its members defragmented."}
	err := n.withEtcd(repair, func(cluster *etcd.Cluster) error { return shrink(ctx, n.Node, cluster) })
	if _, stillFull := errors.AsType[*api.Decision](err); stillFull {
		*n.freed = n.freed.Then(n.goal(), err)
	}
	return err
}

// raiseQuota goes ahead of the change of settings, which needs the Lease and follows once etcd takes writes.
func (n upkeep) raiseQuota(ctx context.Context) error {
	pod, err := n.Manifest(part.Etcd)
	if err != nil {
		return err
	}
	manifest, err := pod.WithFlags(fmt.Sprintf("%s=%d", quotaFlag, n.Wanted))
	if err != nil {
		return err
	}
	// A kubelet that runs on would first wait for the API, which takes no writes.
	if err := n.Halt(ctx, part.Etcd); err != nil {
		return err
	}
	if err := n.Disk.Write(staticpod.Path(paths.Manifests, part.Etcd), manifest, 0o600); err != nil {
		return err
	}
	return n.Units().Start(ctx, systemd.Kubelet)
}

func (n upkeep) disarm(ctx context.Context) error {
	repair := api.Repaired{Reason: DisarmEtcd, Message: "etcd's alarm CORRUPT was taken back, since its members held the same data again."}
	return n.withEtcd(repair, func(cluster *etcd.Cluster) error { return cluster.Disarm(ctx, n.Etcd.Alarms, etcd.Corrupt) })
}
