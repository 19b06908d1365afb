package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/staticpod"
)

// upgradePods takes this control plane's static pods to the image's version, and if it is the first, the cluster's settings too.
//
// kubeadm would restart one after the other, with etcd gone from under an API server that takes requests. So they are
// replaced together between its checks and the rest of its work, in which it finds their manifests as it wants them.
func (n *facts) upgradePods(ctx context.Context, cluster domain.Document, first bool) error {
	command, rest := "node", []string(nil)
	if first {
		command, rest = "apply", []string{n.Version.String(), "--yes"}
	}
	// Our own check stands in for these two. The Job would need the new pause image on whichever node it lands.
	rest = append(rest, n.ignoring("CreateJob", "ControlPlaneNodesReady")...)
	if n.Version.AtLeast(phasesMinor) {
		if err := n.Kubeadm().Run(ctx, append([]string{"upgrade", command, "phase", "preflight"}, rest...)...); err != nil {
			return err
		}
		if documents, wanted, err := n.previewUpgrade(ctx, cluster); err != nil {
			// An upgrade may take stored settings that an init would not.
			n.Log.Warnf("kubeadm restarts the control plane by itself, which clients may notice: %v", err)
		} else if err := n.replacePods(ctx, documents, wanted); err != nil {
			return err
		} else {
			rest = append(rest, "--etcd-upgrade=false", "--certificate-renewal=false")
		}
	}
	n.Progress(fmt.Sprintf("Running kubeadm upgrade %s to %s.", command, n.Version))
	return n.kubeadmUpgrade(ctx, append([]string{command}, rest...), "preflight")
}

// previewUpgrade has the static pods that the cluster's settings give at the image's version.
func (n *facts) previewUpgrade(ctx context.Context, cluster domain.Document) (render.Documents, map[part.Name]staticpod.Pod, error) {
	cluster = cluster.Clone()
	cluster["kubernetesVersion"] = n.Version.String()
	return n.Preview(ctx, cluster)
}

func (n *facts) replacePods(ctx context.Context, documents render.Documents, wanted map[part.Name]staticpod.Pod) error {
	components := part.StaticPods
	if pod, made := wanted[part.Etcd]; made && pod.Version().Before(n.Found.EtcdVersion) {
		// A newer etcd may have converted its data.
		components = components[1:]
	} else if err := n.checkEtcdManifest(wanted); err != nil {
		// Again, since the check's verdict may be old, or made without a preview.
		return err
	}
	if n.Found.OldestManifest.Before(n.Version) {
		// As kubeadm's own upgrade does. It spares the control plane a restart later in the year.
		if err := n.Kubeadm().RunWith(ctx, documents, "certs", "renew", "all"); err != nil {
			return err
		}
	}
	err := n.room.ReplacePods(ctx, n.Node, documents, wanted, components)
	if err == nil {
		err = n.AwaitOwnCluster(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, n.rollBackPods(ctx, wanted))
	}
	return err
}

// rollBackPods has the former version serve until the next attempt. An etcd that works stays as it is, if the API server can use it.
func (n *facts) rollBackPods(ctx context.Context, wanted map[part.Name]staticpod.Pod) error {
	n.Progress("Rolling back, because the new version did not work.")
	changed := n.Files().ChangedPods()
	if !slices.Contains(changed, part.Etcd) || n.CheckStaticPod(ctx, part.Etcd) != nil {
		return n.restorePods(ctx, changed)
	}
	err := n.restorePods(ctx, slices.DeleteFunc(changed, func(component part.Name) bool { return component == part.Etcd }))
	if err != nil && ctx.Err() == nil && n.CheckStaticPod(ctx, part.APIServer) != nil && n.etcdKeepsOut(ctx) {
		n.Progress("Rolling back etcd's settings too, because the former API server does not work with them.")
		if err = n.restorePods(ctx, []part.Name{part.Etcd}); err == nil {
			n.room.keptOut, n.room.keptOutAt = wanted, time.Now()
		}
	}
	return err
}

// etcdKeepsOut is for an API server that fails. It reports whether only etcd's new manifest is left to blame.
func (n *facts) etcdKeepsOut(ctx context.Context) bool {
	changed := n.Files().ChangedPods()
	return slices.Contains(changed, part.Etcd) && !slices.Contains(changed, part.APIServer) && n.CheckStaticPod(ctx, part.Etcd) == nil
}

func (n *facts) restorePods(ctx context.Context, components []part.Name) error {
	var manifests []string
	for _, component := range components {
		manifests = append(manifests, staticpod.Path(paths.Manifests, component))
	}
	if err := n.keepEtcdVersion(ctx, manifests); err != nil {
		return err
	}
	if err := n.room.RollBack(ctx, n.Node, manifests); err != nil {
		return err
	}
	// The Lease is kept until this control plane is healthy again.
	return n.AwaitControlPlane(ctx)
}

// keepEtcdVersion comes before files are restored, since etcd's data may have moved on.
func (n *facts) keepEtcdVersion(ctx context.Context, files []string) error {
	if !slices.Contains(files, staticpod.Path(paths.Manifests, part.Etcd)) {
		return nil
	}
	return n.room.KeepEtcdVersion(ctx, n.Node, 3*concern.Steady)
}
