package node

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/utils/retry"
)

// checkEtcdStep blocks, under reason, a move of this node's etcd that its data would not survive.
func (s *step) checkEtcdStep(ctx context.Context, admin access, to domain.Version, reason api.Reason) error {
	from := s.Disk.EtcdVersion
	if why := plan.EtcdStepRefusal(from, to); why != "" {
		return api.Blocked(reason, "Nothing is changed, because %s. Set clusterConfiguration.etcd.local.imageTag to a release that it can take.", why)
	}
	if from.Minor != 5 || to.Minor != 6 {
		return nil
	}
	v, err := admin.view(ctx)
	if err != nil || v.etcd == nil {
		return err
	}
	snapshot := filepath.Join(paths.Snapshots, ".members")
	defer func() { _ = s.machine.Disk.RemoveAll(snapshot) }()
	if err := v.etcd.Snapshot(ctx, snapshot); err != nil {
		return err
	}
	stale, err := etcd.StaleMembers(s.machine.Disk, snapshot, v.members)
	if len(stale) > 0 {
		return api.Blocked(reason, "etcd stays at %s, because 3.6 would go by a list of members that is wrong on this node: %s. "+
			"etcd 3.5.26 and later mend it: set clusterConfiguration.etcd.local.imageTag to one of those first, and take it out once that runs.", from, strings.Join(stale, ", and "))
	}
	return err
}

// etcdAfter is the pod that a change of settings would give this node's etcd, if that has another image.
func (s *step) etcdAfter(ctx context.Context, review settings.Review) (pod staticpod.Pod, changes bool, err error) {
	present, err := staticpod.Read(s.machine.Disk, paths.Manifests, part.Etcd)
	if err != nil || !settings.Reached(review.Changes, part.Etcd) {
		return pod, false, nil
	}
	_, pods, err := s.preview(ctx, review.Target.Cluster)
	pod, made := pods[part.Etcd]
	return pod, made && pod.Image() != present.Image(), err
}

// keepEtcdVersion changes the checkpoint so that a rollback does not take etcd back from a newer minor version that may
// have converted its data. That version gets at most limit to start.
func (s *step) keepEtcdVersion(ctx context.Context, limit time.Duration) error {
	saved := filepath.Join(paths.Checkpoint, paths.Manifests)
	before, err := staticpod.Read(s.machine.Disk, saved, part.Etcd)
	now, errNow := staticpod.Read(s.machine.Disk, paths.Manifests, part.Etcd)
	if err != nil || errNow != nil || before.Version().IsZero() || now.Version().Minor <= before.Version().Minor {
		return nil
	}
	if s.etcdDataIsStill(ctx, before.Version(), limit) || ctx.Err() != nil {
		return ctx.Err()
	}
	s.log.Warnf("etcd stays at %s, which may have converted its data. The snapshot from before it is in %s.", now.Version(), paths.Snapshots)
	source, oldImage := staticpod.Path(saved, part.Etcd), before.Image()
	if s.refusalOf(ctx, before.WithImage(now.Image()), render.Documents{}) != "" {
		// It has dropped one of the former flags.
		source = staticpod.Path(paths.Manifests, part.Etcd)
	}
	manifest, err := s.machine.Disk.ReadFile(source)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	return s.machine.Disk.Write(staticpod.Path(saved, part.Etcd), bytes.ReplaceAll(manifest, []byte(oldImage), []byte(now.Image())), 0o600)
}

// etcdDataIsStill reports whether etcd keeps failing to run, and its database is known to be of the former version.
// One that runs holds the database, with or without a quorum, and its peers may have moved on for having seen it.
func (s *step) etcdDataIsStill(ctx context.Context, former domain.Version, limit time.Duration) (still bool) {
	database := filepath.Join(s.files().EtcdData(), "snap/db")
	_ = retry.Until(ctx, limit, time.Second, func(context.Context) error {
		version, err := etcd.DataVersion(s.machine.Disk, database, steady)
		if still = err == nil && version.Minor <= former.Minor; still {
			return errors.New("the new etcd may yet start")
		}
		return nil
	})
	return still
}
