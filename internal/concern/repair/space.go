package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/utils/retry"
)

// everyMember is the gate for work that stalls each member in turn.
func everyMember(peers []concern.Peer) *api.Decision {
	if i := slices.IndexFunc(peers, func(peer concern.Peer) bool { return !peer.Healthy }); i >= 0 {
		return api.Wait(concern.ClusterUnhealthy, "%s does not answer, and stalling another member would stop the cluster. Bring it back first; see `status` there.", peers[i].Name)
	}
	return nil
}

// shrink drops old versions of objects, and gives their space back on one member after another.
func shrink(ctx context.Context, n *concern.Node, cluster *etcd.Cluster) error {
	serving := slices.DeleteFunc(cluster.Survey(ctx, n.Name()).Members, func(member etcd.Report) bool { return !member.Led || member.Learner })
	if len(serving) == 0 {
		return errors.New("etcd has no quorum; see `kairos-kubeadm status`")
	}
	n.Progress("Dropping old versions of objects from etcd.")
	if err := cluster.Compact(ctx, serving[0]); err != nil {
		return err
	}
	for _, member := range serving {
		n.Progress("Defragmenting etcd on " + member.Name + ".")
		if err := cluster.Defragment(ctx, member); err != nil {
			return err
		}
	}
	after, quota := cluster.Survey(ctx, n.Name()), n.EtcdQuota()
	for _, member := range after.Members {
		// Any closer, and the alarm would be back in a moment.
		if member.Size >= quota/50*49 {
			return api.Blocked(concern.EtcdFull, "The cluster's present data fills etcd's quota of %d MiB, so it refuses every write. "+
				"Delete objects that you can spare, which it allows, and run `kairos-kubeadm repair`; or %s", quota>>20, concern.RaiseQuota)
		}
	}
	return cluster.Disarm(ctx, after.Alarms, etcd.NoSpace)
}

// FreeRestored waits for a restored etcd, and takes back the alarms that its backup has brought along.
func FreeRestored(ctx context.Context, n *concern.Node) error {
	cluster, err := n.OwnEtcd()
	if cluster == nil {
		return err
	}
	var found etcd.Survey
	if err := retry.Until(ctx, n.HealthLimit(), 250*time.Millisecond, func(ctx context.Context) error {
		if found = cluster.Survey(ctx, n.Name()); !slices.ContainsFunc(found.Members, func(m etcd.Report) bool { return m.Own && m.Led }) {
			return errors.New("the restored etcd does not serve")
		}
		return nil
	}); err != nil {
		return err
	}
	if err := cluster.Disarm(ctx, found.Alarms, etcd.Corrupt); err != nil || !found.Raised(etcd.NoSpace) {
		return err
	}
	err = shrink(ctx, n, cluster)
	if _, stillFull := errors.AsType[*api.Decision](err); stillFull {
		// The restore has writes to make before any setting can be changed.
		larger := upkeep{Node: n, Wanted: 2 * max(found.Own().Size, n.EtcdQuota())}
		return cmp.Or(larger.raiseQuota(ctx), error(api.Wait(concern.ClusterNotReady, "The backup's data fills etcd's quota, so etcd is restarted with twice as much.")))
	}
	return err
}
