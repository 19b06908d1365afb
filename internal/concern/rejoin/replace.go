package rejoin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/crash"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// catchUp is how long a learner may take to get a large database over a slow link.
const catchUp = 15 * time.Minute

func (n facts) rejoin(ctx context.Context) error {
	if n.Found.EtcdPeerURL == "" {
		return errors.New("etcd's manifest cannot be read, or names no address for its peers")
	}
	if n.State.Rejoin == nil {
		if err := n.begin(); err != nil {
			return err
		}
	}
	if err := n.readyServices(ctx); err != nil {
		return err
	}
	if n.Etcd.Raised(etcd.Corrupt) && n.Etcd.OthersServe() && !n.State.Rejoin.Left {
		if err := n.leaveUnderAlarm(ctx); err != nil {
			return err
		}
	}
	n.AskAround(ctx)
	peers := askPeers(ctx, n.Node, 3*askLimit, func(_ context.Context, peer Peer, _ concern.Admin) bool {
		return peer.Lineage.Includes(n.State.Rejoin.Lineage)
	})
	if len(peers) == 0 {
		return api.Wait(concern.ClusterUnhealthy, "This node's etcd member is being replaced, and no other control plane serves the cluster. See `status` on those.")
	}
	admin, err := n.AdminAt(peers[0].Address)
	if err != nil {
		return err
	}
	defer admin.Client.Close()
	if v, err := admin.View(ctx); err != nil {
		return err
	} else if n.votes(v) {
		return n.finish(ctx, peers[0])
	} else if err := n.checkVersion(v); err != nil {
		return err
	} else if err := n.checkKeys(ctx, admin.Client); err != nil {
		return err
	}
	return n.Exclusively(ctx, admin, n.othersServe, func(ctx context.Context) error {
		if err := n.replace(ctx, admin); err != nil {
			return err
		}
		return n.finish(ctx, peers[0])
	})
}

func (n facts) begin() error {
	repair := api.Repaired{Reason: RejoinEtcd, Message: fmt.Sprintf("This node's etcd member was replaced, because %s. The old data is in %s/set-aside-*.", n.cause(), n.Files().Layout.EtcdDir)}
	rejoin := &state.Rejoin{Lineage: n.State.Member.Lineage}
	if n.Without != nil {
		if rejoin.Lineage = n.Without.Lineage; n.Without.Succeeds {
			repair.Lost = "any write that only the old data has"
		}
	}
	return n.Repair(repair, func() error {
		return n.Remember(func(stored *state.Node) { stored.Rejoin, stored.Rebuild = rejoin, nil })
	})
}

// readyServices stops the old member. A new one is started before anything is asked, since quorum may be waiting for its vote.
func (n facts) readyServices(ctx context.Context) error {
	if n.State.Rejoin.Left {
		return n.Units().Start(ctx, systemd.Kubelet)
	}
	return n.Halt(ctx, part.StaticPods...)
}

// leaveUnderAlarm goes without the Lease, which cannot be written until the others agree again and take the alarm back.
func (n facts) leaveUnderAlarm(ctx context.Context) error {
	cluster, err := n.OwnEtcd()
	if cluster == nil {
		return err
	}
	members, err := cluster.Members(ctx)
	if i := slices.IndexFunc(members, n.isOwn); i >= 0 {
		return cluster.Remove(ctx, members[i].ID)
	}
	return err
}

// isOwn goes by the address only for a member that has never run, and so has no name.
func (n facts) isOwn(member etcd.Member) bool {
	return member.Name == n.Name() || member.Name == "" && member.PeerURL == n.Found.EtcdPeerURL
}

// votes reports whether the new member has been promoted.
func (n facts) votes(v concern.View) bool {
	return n.State.Rejoin.Left && slices.ContainsFunc(v.Members, func(member etcd.Member) bool { return n.isOwn(member) && !member.Learner })
}

func (n facts) othersServe(peers []concern.Peer) *api.Decision {
	others := slices.DeleteFunc(slices.Clone(peers), func(peer concern.Peer) bool { return !peer.Healthy || peer.Name == n.Name() })
	if 2*len(others) <= len(peers) {
		return api.Wait(concern.ClusterUnhealthy, "This node's etcd member is replaced once a majority serves without it. See `status` on the other control planes.")
	}
	return nil
}

// checkVersion is for a node that the cluster has not waited for with its upgrades.
func (n facts) checkVersion(v concern.View) error {
	listed := slices.ContainsFunc(v.Planes, func(plane kube.ControlPlane) bool { return plane.Name == n.Name() })
	if runs, own := concern.OldestAPIServer(v.Servers), n.Found.OldestManifest; !listed && !runs.IsZero() && !own.IsZero() && runs.Minor != own.Minor {
		return api.Blocked(concern.VersionMismatch, "The cluster has gone on without this control plane, and runs %s where this has %s. "+
			"Boot an image of the cluster's version, then run `kairos-kubeadm reset --force` and `kairos-kubeadm apply`.", runs, own)
	}
	return nil
}

// replace moves data only after a quorum has dropped its member. Under the Lease, any learner is one whose join has stopped.
func (n facts) replace(ctx context.Context, admin concern.Admin) error {
	v, err := admin.View(ctx)
	if err != nil || n.votes(v) {
		return err
	} else if v.Etcd == nil {
		// Without the list of members nothing shows that the others hold the data.
		return errors.New("etcd's manifest or keys cannot be read; check the disk")
	}
	if err := n.dropLearnersData(ctx, v); err != nil {
		return err
	}
	for _, member := range v.Members {
		if member.Learner || n.isOwn(member) {
			n.Progress("Removing the etcd member at " + member.Host + ".")
			if err := v.Etcd.Remove(ctx, member.ID); err != nil {
				return err
			}
		}
	}
	if err := n.Halt(ctx, part.Etcd); err != nil {
		return err
	}
	if err := n.Files().SetAside(nil, true); err != nil {
		return err
	}
	n.Progress("Adding a new etcd member, which gets its data from the others.")
	id, members, err := v.Etcd.AddLearner(ctx, n.Name(), n.Found.EtcdPeerURL)
	if err != nil {
		return fmt.Errorf("add a new member, for which every other must answer: %w", err)
	}
	if err := n.writeManifest(members); err != nil {
		return err
	}
	if err := n.Remember(func(stored *state.Node) { stored.Rejoin.Left = true }); err != nil {
		return err
	}
	// The old member's last run is the newest until the kubelet has started another.
	old, _ := n.Container(ctx, part.Etcd)
	if err := n.Units().Start(ctx, systemd.Kubelet); err != nil {
		return err
	}
	return retry.Until(ctx, catchUp, time.Second, func(ctx context.Context) error {
		err := v.Etcd.Promote(ctx, id)
		if run, _ := n.Container(ctx, part.Etcd); err != nil && run.ID != old.ID && run.Exited && run.Attempt > concern.CrashesAllowed {
			if log, _ := n.LastRun(ctx, part.Etcd); len(log) > 0 {
				return retry.Stop(fmt.Errorf("the new member keeps exiting, saying: %s", crash.FatalLine(log)))
			}
		}
		return err
	})
}

// dropLearnersData keeps failed attempts from filling the disk. A learner has only what the others have given it.
func (n facts) dropLearnersData(ctx context.Context, v concern.View) error {
	if !n.State.Rejoin.Left || !slices.ContainsFunc(v.Members, func(member etcd.Member) bool { return n.isOwn(member) && member.Learner }) {
		return nil
	}
	if err := n.Halt(ctx, part.Etcd); err != nil {
		return err
	}
	return n.Disk.Remove(n.Files().EtcdData())
}

// writeManifest replaces the spare too, with which an empty member would found a cluster.
func (n facts) writeManifest(members string) error {
	pod, err := n.Manifest(part.Etcd)
	if err != nil {
		return err
	}
	manifest, err := pod.WithFlags("initial-cluster="+members, "initial-cluster-state=existing")
	if err != nil {
		return err
	}
	path := staticpod.Path(paths.Manifests, part.Etcd)
	if err := n.Disk.Write(path, manifest, 0o600); err != nil {
		return err
	}
	return n.Files().KeepSpares([]string{path})
}

// finish starts the API server anew if it has given up on the learner, as it would try again only after minutes.
func (n facts) finish(ctx context.Context, peer Peer) error {
	if n.CheckStaticPod(ctx, part.APIServer) != nil {
		if err := n.Halt(ctx, part.APIServer); err != nil {
			return err
		}
	}
	if err := n.Remember(func(stored *state.Node) {
		stored.Rejoin, stored.Member.Lineage, stored.Member.SeatOwed = nil, peer.Lineage, true
	}); err != nil {
		return err
	}
	return n.Units().Start(ctx, systemd.Kubelet)
}
