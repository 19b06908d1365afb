package membership

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// join runs kubeadm join, or runs again what an earlier one left undone.
func (n *facts) join(ctx context.Context) error {
	if n.State.Intent != nil {
		if err := n.revive(ctx); err != nil {
			return err
		}
	}
	if n.Config.Role == domain.RoleInit {
		// A control plane's join wants all of kubeadm's images.
		if err := n.room.ImportAll(ctx, n.Node); err != nil {
			return err
		}
	}
	return n.atDoor(ctx, func(entrance *door, cluster domain.Document) error {
		if !n.Config.Role.IsControlPlane() {
			return n.runJoin(ctx, entrance, entrance.client, cluster)
		}
		return n.asJoiningControlPlane(ctx, entrance, cluster, func(admin concern.Admin) error {
			if err := n.Judge(fingerprint.Of(cluster), func() error { return n.checkJoinImages(ctx, cluster) }); err != nil {
				return err
			}
			return n.joinControlPlane(ctx, entrance, admin)
		})
	})
}

// checkJoinImages is for an OS image of another patch release: a joining control plane runs the cluster's, not its own.
func (n *facts) checkJoinImages(ctx context.Context, cluster domain.Document) error {
	needed := kube.VersionIn(cluster)
	if needed.IsZero() || needed.Compare(n.Version) == 0 || n.pastPreflight(n.State) {
		return nil
	}
	own := domain.Document{"apiVersion": cluster.Text("apiVersion"), "kind": "InitConfiguration"}
	own.Set(n.Runtime().URL(), "nodeRegistration", "criSocket")
	documents := render.Documents{Init: own, Cluster: cluster}
	image, err := n.Kubeadm().ImageOf(ctx, documents, part.APIServer)
	if err != nil {
		// The join says why.
		return ctx.Err()
	}
	if _, err := n.EnsureImage(ctx, image, documents); err != nil && ctx.Err() == nil {
		n.Log.Warn(err)
		return api.Blocked(concern.VersionMismatch, "The cluster runs %s and this image has %s, so a control plane needs %s and its like, which this machine lacks and cannot pull. "+
			"Boot an image with %[1]s, or add that release's image archives.", needed, n.Version, image)
	}
	return ctx.Err()
}

// retireFormerSelf only clears the way, for a wiped control plane that may not join yet.
func (n *facts) retireFormerSelf(ctx context.Context) error {
	return n.atDoor(ctx, func(entrance *door, cluster domain.Document) error {
		return n.asJoiningControlPlane(ctx, entrance, cluster, func(concern.Admin) error { return nil })
	})
}

func (n *facts) atDoor(ctx context.Context, use func(entrance *door, cluster domain.Document) error) error {
	entrance, result, _ := n.findDoor(ctx)
	if entrance == nil {
		return api.Wait(concern.EndpointUnreachable, "The join waits for the cluster at %s: %v.", n.Config.Endpoint, result.Err)
	}
	defer entrance.client.Close()
	cluster, err := entrance.client.ClusterConfiguration(ctx)
	if err != nil {
		return api.Wait(concern.ClusterNotReady, "The join waits for the cluster at %s: %v.", n.Config.Endpoint, err)
	}
	return use(entrance, cluster)
}

// asJoiningControlPlane gives use an administrator's access, once nothing is left of this machine's former self.
func (n *facts) asJoiningControlPlane(ctx context.Context, entrance *door, cluster domain.Document, use func(concern.Admin) error) error {
	admin, err := n.joinerAccess(ctx, entrance, cluster)
	if err != nil {
		return api.Wait(concern.ClusterNotReady, "The join waits for the cluster at %s: %v.", n.Config.Endpoint, err)
	}
	defer admin.Client.Close()
	if n.Found.EtcdData == machine.No && n.Found.Kubeconfig == machine.No {
		// What the cluster holds under this name or address is from before a wipe, or another machine's.
		if err := n.retire(ctx, admin, n.Name(), true, nil); err != nil {
			if _, decided := errors.AsType[*api.Decision](err); decided {
				return err
			}
			return api.Wait(concern.ClusterUnhealthy, "The join waits, because %v. If this lasts, see `status` on the other control planes.", err)
		}
	}
	return use(admin)
}

func (n *facts) joinControlPlane(ctx context.Context, entrance *door, admin concern.Admin) error {
	return n.Exclusively(ctx, admin, concern.MayJoin, func(ctx context.Context) error {
		if startOver, err := n.tidyEtcd(ctx, admin, entrance.standIn == ""); err != nil {
			return err
		} else if startOver {
			n.Progress("Setting aside the data of an etcd member that never voted or has been dropped, to start over.")
			return n.setAsideUnfinished(ctx)
		}
		// Read again under the Lease, so that it is what kubeadm will find.
		cluster, err := admin.Client.ClusterConfiguration(ctx)
		if err != nil {
			return err
		}
		return n.runJoin(ctx, entrance, admin.Client, cluster)
	})
}

func (n *facts) runJoin(ctx context.Context, entrance *door, client *kube.Client, cluster domain.Document) error {
	as := render.AsControlPlane(n.Config)
	n.Progress(fmt.Sprintf("Running kubeadm join against %s.", as.Endpoint))
	record, err := concern.ReadRecord(ctx, client)
	if err != nil {
		return err
	}
	if as.Role.IsControlPlane() {
		if err := n.room.PrepareAPIServer(ctx, n.Node, client, cluster); err != nil {
			return err
		}
	}
	return n.enter(ctx, as, cluster, record.Settings.Generation, func(ctx context.Context) error { return n.kubeadmJoin(ctx, entrance, client, as) })
}

func (n *facts) kubeadmJoin(ctx context.Context, entrance *door, client *kube.Client, as domain.ClusterContext) error {
	var skip []string
	// With its credentials the kubelet may be Ready, and kubeadm would take it for another machine of this name.
	bootstrapped := n.Disk.Exists(paths.KubeletKubeconfig) == machine.Yes && n.pastPreflight(n.State)
	if bootstrapped {
		skip = append(skip, "kubelet-start")
	} else if err := n.noteKubeletSettings(ctx, client); err != nil {
		return err
	}
	if n.pastPreflight(n.State) {
		skip = append(skip, "preflight")
		if err := n.allowForExtendedCA(); err != nil {
			return err
		}
	} else if err := n.Files().SetAside(n.Files().Own(n.State.Given), false); err != nil {
		// No kubelet has run yet, and preflight refuses the files of an attempt that got less far.
		return err
	}
	documents, err := n.entryDocuments(as, skip...)
	if err != nil {
		return err
	}
	if entrance.standIn != "" {
		stop, err := n.standInFor(ctx, entrance.standIn)
		if err != nil {
			return err
		}
		defer stop()
		ignoreCheck(documents.Join, fmt.Sprint("Port-", as.Endpoint.Port))
	}
	if as.Role.IsControlPlane() {
		defer concern.InBackground(ctx, n.hurryKubelet)()
	}
	if err := n.Kubeadm().RunWith(ctx, documents, "join"); err != nil {
		return n.WithControlPlaneError(ctx, err)
	}
	if bootstrapped && !n.Version.AtLeast(34) {
		if err := n.WithOwnAPI(func(own *kube.Client) error { return own.NoteCRISocket(ctx, n.Name(), n.Runtime().URL()) }); err != nil {
			return err
		}
	}
	return n.Disk.Remove(paths.BootstrapKubeconfig)
}

// allowForExtendedCA is for a join that goes on after the others have extended their CAs. kubeadm fetches the new certificates
// beneath programs that have started with the old, and then refuses a kubeconfig that has the old.
func (n *facts) allowForExtendedCA() error {
	if !n.Config.Role.IsControlPlane() {
		return nil
	}
	oweIfAged := func(held []byte) error {
		if _, until := pki.Validity(held); pki.OwnRoot(held) && pki.Aged(held, n.Now, pki.CALifetime) {
			return n.OweRestart(until)
		}
		return nil
	}
	for _, name := range concern.Authorities {
		if err := oweIfAged(n.Disk.Content(n.Files().InPKI(name + ".crt"))); err != nil {
			return err
		}
	}
	ca := n.Disk.Content(n.Files().InPKI("ca.crt"))
	for _, path := range nodefiles.Kubeconfigs {
		former := kube.EntryOf(n.Disk, path).CA
		if !pki.OwnRoot(ca) || bytes.Equal(former, ca) || !slices.Equal(pki.Pins(former), pki.Pins(ca)) {
			continue
		}
		if err := oweIfAged(former); err != nil {
			return err
		}
		if err := kube.EditKubeconfig(n.Disk, path, func(entry *kube.Entry) error { entry.CA = ca; return nil }); err != nil {
			return err
		}
	}
	return nil
}

// noteKubeletSettings reads them before kubeadm does, so that a change published during the join is not missed.
func (n *facts) noteKubeletSettings(ctx context.Context, client *kube.Client) error {
	current, err := client.KubeletConfiguration(ctx)
	if err != nil {
		return err
	}
	return n.Remember(func(stored *state.Node) { stored.Intent.Kubelet = current })
}

// revive starts the kubelet of an interrupted join before anything else is
// asked of the cluster: its etcd member may be the one that quorum is waiting for.
func (n *facts) revive(ctx context.Context) error {
	if err := n.Files().SetAside(n.Found.Torn, false); err != nil {
		return err
	}
	if !n.pastPreflight(n.State) || n.Found.EtcdData != machine.Yes && n.Disk.Exists(paths.KubeletKubeconfig) != machine.Yes {
		return nil
	}
	if n.Disk.Exists(paths.KubeletKubeconfig) == machine.No || n.Disk.Exists(paths.KubeletClientCert) == machine.No {
		if err := n.giveKubeletToken(ctx); err != nil {
			return err
		}
	}
	return n.Units().Start(ctx, systemd.Kubelet)
}

// giveKubeletToken is needed because kubeadm deletes the token even when it fails, and the cloud-config may have a newer one.
func (n *facts) giveKubeletToken(ctx context.Context) error {
	documents, err := render.Node(render.AsControlPlane(n.Config), n.Version)
	if err != nil {
		return err
	}
	token := n.kubeletToken(documents.Join)
	if present, err := kube.LoadKubeconfig(n.Disk, paths.BootstrapKubeconfig); err == nil && present.BearerToken == token {
		return nil
	}
	// Stopped first, so that after a kill it does not run on with the former token.
	if err := n.Units().Stop(ctx, systemd.Kubelet); err != nil {
		return err
	}
	return n.WriteBootstrapKubeconfig(token)
}

// kubeletToken is the one that kubeadm gives the kubelet in a join.
func (n *facts) kubeletToken(join domain.Document) string {
	return cmp.Or(join.Text("discovery", "tlsBootstrapToken"), join.Text("discovery", "bootstrapToken", "token"), n.Config.Token.BootstrapToken())
}

// hurryKubelet restarts a joining control plane's kubelet if it has no certificate when its API server is ready.
// From 1.33 it asks that server for one, and has by then backed off for up to 15 seconds.
func (n *facts) hurryKubelet(ctx context.Context) {
	err := retry.Until(ctx, n.HealthLimit(), 200*time.Millisecond, func(ctx context.Context) error { return n.CheckStaticPod(ctx, part.APIServer) })
	if err == nil && n.Disk.Exists(paths.BootstrapKubeconfig) == machine.Yes && n.Disk.Exists(paths.KubeletClientCert) == machine.No {
		if err := n.Units().Restart(ctx, systemd.Kubelet); err != nil {
			n.Log.Warn(err)
		}
	}
}
