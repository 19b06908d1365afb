package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

func (n *facts) startRestored(ctx context.Context, restore *state.Restore) error {
	// Only here, because some of their directories are emptied by a reboot.
	for _, path := range restore.Files {
		if source := filepath.Join(restore.Directory, archive.FileMember(path)); !n.sameContent(source, path) {
			if err := n.Disk.Copy(source, path); err != nil {
				return err
			}
		}
	}
	n.LookAtFiles()
	n.Found.NodeName = restore.Node
	if n.CheckControlPlane(ctx) != nil {
		n.Progress("Starting the restored control plane.")
	}
	if err := n.room.StartRuntime(ctx, n.Node); err != nil {
		return err
	}
	if err := cmp.Or(n.Units().Start(ctx, systemd.Kubelet), n.room.StartVIP(ctx, n.Node)); err != nil {
		return err
	}
	if err := n.room.FreeEtcd(ctx, n.Node); err != nil {
		return n.WithControlPlaneError(ctx, err)
	}
	// As soon as the API server takes requests, since it takes the backup's tokens from then on.
	if err := retry.Until(ctx, n.HealthLimit(), 250*time.Millisecond, func(ctx context.Context) error {
		return n.WithOwnAPI(func(client *kube.Client) error {
			return n.room.GiveUpSecrets(ctx, n.Node, client.At(restore.APIAddress), restore.GivenUp)
		})
	}); err != nil {
		return n.WithControlPlaneError(ctx, err)
	}
	if err := n.AwaitControlPlane(ctx); err != nil {
		return err
	}
	id := filepath.Base(restore.Directory)
	if restore.Unasked {
		id = ""
	}
	lineage, err := n.takeOver(ctx, restore.Lineage, id)
	if err != nil {
		return err
	}
	if err := n.checkEndpointAfterRestore(ctx, cmp.Or(restore.Endpoint, n.Config.Endpoint)); err != nil {
		return err
	}
	return n.WithOwnAPI(func(client *kube.Client) error { return n.registerRestored(ctx, client, restore, lineage) })
}

// forgetFormerControlPlanes spares those that have an etcd member, and so have joined since the restore.
func (n *facts) forgetFormerControlPlanes(ctx context.Context, admin concern.Admin) error {
	v, err := admin.View(ctx)
	if err != nil {
		return err
	}
	for _, plane := range v.Planes {
		if plane.Name != n.Name() && !slices.ContainsFunc(v.Members, func(m etcd.Member) bool { return m.Name == plane.Name }) {
			n.Progress(fmt.Sprintf("Deleting the Node %s, which is no control plane until it joins again.", plane.Name))
			if err := admin.Client.ForgetControlPlane(ctx, plane.Name); err != nil {
				return err
			}
		}
	}
	// Whoever held the old provider's lock in the backup is not upgrading any more.
	holder, err := admin.Client.OldLockHolder(ctx)
	if err != nil || holder == "" {
		return err
	}
	return admin.Client.ReleaseOldLock(ctx, holder)
}

func (n *facts) checkEndpointAfterRestore(ctx context.Context, endpoint domain.Endpoint) error {
	client, err := kube.FromKubeconfig(n.Machine, paths.AdminKubeconfig)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Check(ctx, "/readyz"); err != nil {
		return api.Wait(concern.EndpointUnreachable, "The restored API server runs at %s, but not yet at %s: %v. "+
			"If this lasts, make that address or load balancer lead to this machine.", n.Found.APIAddress, endpoint, err)
	}
	return nil
}

// registerRestored does what is left of kubeadm init once the cluster runs, and records the node as a member.
func (n *facts) registerRestored(ctx context.Context, client *kube.Client, restore *state.Restore, lineage state.Lineage) error {
	n.Progress("Waiting for the kubelet to register with the restored cluster.")
	rotates := restore.Kubelet.Get("rotateCertificates") == true && len(restore.Kept) == 0
	var marked bool
	if err := retry.Until(ctx, n.HealthLimit(), time.Second, func(ctx context.Context) error {
		node, err := client.Node(ctx, n.Name())
		if marked = kube.IsControlPlane(node); err == nil && rotates && n.Disk.Exists(paths.KubeletClientCert) != machine.Yes {
			return errors.New("the kubelet has not been issued its certificate; see `journalctl -t kubelet`")
		}
		return err
	}); err != nil {
		return err
	}
	documents, err := n.restoreDocuments(restore)
	if err != nil {
		return err
	}
	var phases [][]string
	if !marked {
		// A Node from the backup keeps its labels and taints as the operator left them.
		phases = append(phases, []string{"mark-control-plane"})
	}
	if kube.VersionIn(restore.Cluster).Compare(n.Version) != 0 {
		phases = append(phases, []string{"upload-config", "kubeadm"})
	}
	for _, phase := range append(phases, []string{"kubelet-finalize", "all"}) {
		if err := n.Phase(ctx, documents, phase...); err != nil {
			return err
		}
	}
	if !n.Version.AtLeast(34) {
		if err := client.NoteCRISocket(ctx, n.Name(), n.Runtime().URL()); err != nil {
			return err
		}
	}
	record, err := concern.ReadRecord(ctx, client)
	if err != nil {
		return err
	}
	applied := n.FoundSettings()
	applied.Cluster, applied.Kubelet = documents.Cluster, documents.Kubelet
	return n.Remember(func(stored *state.Node) {
		stored.Restore = nil
		stored.Member = &state.Member{Cluster: &n.Config, ClusterID: restore.ClusterID, Generation: record.Settings.Generation, Version: n.Version, Applied: applied, Lineage: lineage}
		if was, _ := domain.ParseEndpoint(restore.Cluster.Text("controlPlaneEndpoint")); restore.Endpoint.Host != "" && was.Host != "" && (was != restore.Endpoint || was != n.Config.Endpoint) {
			stored.Member.Endpoints = &state.Endpoints{InUse: restore.Endpoint, File: n.Config.Endpoint, Follow: restore.Endpoint}
		}
	})
}
