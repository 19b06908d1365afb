package node

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// join runs kubeadm join, or runs again what an earlier one left undone.
func (s *step) join(ctx context.Context) error {
	if s.State.Intent != nil {
		if err := s.revive(ctx); err != nil {
			return err
		}
	}
	if s.config.Role == domain.RoleInit && len(s.LaterArchives) > 0 {
		// A control plane's join wants all of kubeadm's images.
		if err := s.startImports(ctx, s.LaterArchives)(); err != nil {
			return err
		}
	}
	return s.atDoor(ctx, func(entrance *door, cluster domain.Document) error {
		if !s.config.Role.IsControlPlane() {
			return s.runJoin(ctx, entrance, entrance.client, cluster)
		}
		return s.asJoiningControlPlane(ctx, entrance, cluster, func(admin access) error {
			if err := s.judge(fingerprint.Of(cluster), func() error { return s.checkJoinImages(ctx, cluster) }); err != nil {
				return err
			}
			return s.joinControlPlane(ctx, entrance, admin)
		})
	})
}

// checkJoinImages is for an OS image of another patch release: a joining control plane runs the cluster's, not its own.
func (s *step) checkJoinImages(ctx context.Context, cluster domain.Document) error {
	needed := kube.VersionIn(cluster)
	if needed.IsZero() || needed.Compare(s.Version) == 0 || s.pastPreflight(s.State) {
		return nil
	}
	own := domain.Document{"apiVersion": cluster.Text("apiVersion"), "kind": "InitConfiguration"}
	own.Set(s.runtime().URL(), "nodeRegistration", "criSocket")
	documents := render.Documents{Init: own, Cluster: cluster}
	image, err := s.kubeadm().ImageOf(ctx, documents, part.APIServer)
	if err != nil {
		// The join says why.
		return ctx.Err()
	}
	if _, err := s.ensureImage(ctx, image, documents); err != nil && ctx.Err() == nil {
		s.log.Warn(err)
		return api.Blocked(plan.VersionMismatch, "The cluster runs %s and this image has %s, so a control plane needs %s and its like, which this machine lacks and cannot pull. "+
			"Boot an image with %[1]s, or add that release's image archives.", needed, s.Version, image)
	}
	return ctx.Err()
}

// retireFormerSelf only clears the way, for a wiped control plane that may not join yet.
func (s *step) retireFormerSelf(ctx context.Context) error {
	return s.atDoor(ctx, func(entrance *door, cluster domain.Document) error {
		return s.asJoiningControlPlane(ctx, entrance, cluster, func(access) error { return nil })
	})
}

func (s *step) atDoor(ctx context.Context, use func(entrance *door, cluster domain.Document) error) error {
	entrance, result, _ := s.findDoor(ctx)
	if entrance == nil {
		return api.Wait(plan.EndpointUnreachable, "The join waits for the cluster at %s: %v.", s.config.Endpoint, result.Err)
	}
	defer entrance.client.Close()
	cluster, err := entrance.client.ClusterConfiguration(ctx)
	if err != nil {
		return api.Wait(plan.ClusterNotReady, "The join waits for the cluster at %s: %v.", s.config.Endpoint, err)
	}
	return use(entrance, cluster)
}

// asJoiningControlPlane gives use an administrator's access, once nothing is left of this machine's former self.
func (s *step) asJoiningControlPlane(ctx context.Context, entrance *door, cluster domain.Document, use func(access) error) error {
	admin, err := s.joinerAccess(ctx, entrance, cluster)
	if err != nil {
		return api.Wait(plan.ClusterNotReady, "The join waits for the cluster at %s: %v.", s.config.Endpoint, err)
	}
	defer admin.client.Close()
	if s.Disk.EtcdData == machine.No && s.Disk.Kubeconfig == machine.No {
		// What the cluster holds under this name or address is from before a wipe, or another machine's.
		if err := s.retire(ctx, admin, s.name(), true); err != nil {
			if _, decided := errors.AsType[*api.Decision](err); decided {
				return err
			}
			return api.Wait(plan.ClusterUnhealthy, "The join waits, because %v. If this lasts, see `status` on the other control planes.", err)
		}
	}
	return use(admin)
}

func (s *step) joinControlPlane(ctx context.Context, entrance *door, admin access) error {
	return s.exclusively(ctx, admin, plan.MayJoin, func(ctx context.Context) error {
		if startOver, err := s.tidyEtcd(ctx, admin, entrance.standIn == ""); err != nil {
			return err
		} else if startOver {
			s.progress("Setting aside the data of an etcd member that never voted or has been dropped, to start over.")
			return s.setAsideUnfinished(ctx)
		}
		// Read again under the Lease, so that it is what kubeadm will find.
		cluster, err := admin.client.ClusterConfiguration(ctx)
		if err != nil {
			return err
		}
		return s.runJoin(ctx, entrance, admin.client, cluster)
	})
}

func (s *step) runJoin(ctx context.Context, entrance *door, client *kube.Client, cluster domain.Document) error {
	as := render.AsControlPlane(s.config)
	s.progress(fmt.Sprintf("Running kubeadm join against %s.", as.Endpoint))
	record, err := readRecord(ctx, client)
	if err != nil {
		return err
	}
	if as.Role.IsControlPlane() {
		if err := s.prepareAPIServer(ctx, client, cluster); err != nil {
			return err
		}
	}
	if err := s.begin(ctx, as, cluster); err != nil {
		return err
	}
	var skip []string
	// With its credentials the kubelet may be Ready, and kubeadm would take it for another machine of this name.
	bootstrapped := s.machine.Disk.Exists(paths.KubeletKubeconfig) == machine.Yes && s.pastPreflight(s.State)
	if bootstrapped {
		skip = append(skip, "kubelet-start")
	} else if err := s.noteKubeletSettings(ctx, client); err != nil {
		return err
	}
	if s.pastPreflight(s.State) {
		skip = append(skip, "preflight")
	} else if err := s.files().SetAside(s.files().Own(s.State.Given), false); err != nil {
		// No kubelet has run yet, and preflight refuses the files of an attempt that got less far.
		return err
	}
	documents, err := s.entryDocuments(as, skip...)
	if err != nil {
		return err
	}
	if entrance.standIn != "" {
		stop, err := s.standInFor(ctx, entrance.standIn)
		if err != nil {
			return err
		}
		defer stop()
		ignoreCheck(documents.Join, fmt.Sprint("Port-", as.Endpoint.Port))
	}
	if as.Role.IsControlPlane() {
		defer inBackground(ctx, s.hurryKubelet)()
	}
	if err := s.kubeadm().RunWith(ctx, documents, "join"); err != nil {
		return s.withControlPlaneError(ctx, err)
	}
	if bootstrapped && !s.Version.AtLeast(34) {
		if err := s.withOwnAPI(func(own *kube.Client) error { return own.NoteCRISocket(ctx, s.name(), s.runtime().URL()) }); err != nil {
			return err
		}
	}
	if err := s.machine.Disk.Remove(paths.BootstrapKubeconfig); err != nil {
		return err
	}
	if !as.Role.IsControlPlane() {
		cluster = nil
	}
	return s.finish(record.Settings.Generation, cluster)
}

// noteKubeletSettings reads them before kubeadm does, so that a change published during the join is not missed.
func (s *step) noteKubeletSettings(ctx context.Context, client *kube.Client) error {
	current, err := client.KubeletConfiguration(ctx)
	if err != nil {
		return err
	}
	return s.remember(func(stored *state.State) { stored.Intent.Kubelet = current })
}

// revive starts the kubelet of an interrupted join before anything else is
// asked of the cluster: its etcd member may be the one that quorum is waiting for.
func (s *step) revive(ctx context.Context) error {
	if err := s.files().SetAside(s.Disk.Torn, false); err != nil {
		return err
	}
	if !s.pastPreflight(s.State) || s.Disk.EtcdData != machine.Yes && s.machine.Disk.Exists(paths.KubeletKubeconfig) != machine.Yes {
		return nil
	}
	if s.machine.Disk.AnyExists(paths.KubeletKubeconfig, paths.BootstrapKubeconfig) == machine.No {
		if err := s.writeBootstrapKubeconfig(); err != nil {
			return err
		}
	}
	return s.units().Start(ctx, systemd.Kubelet)
}

// joinerAccess lets a machine that is no member yet take the Lease and check etcd.
// It has the right to the CA keys, so it issues itself certificates that never touch the disk.
func (s *step) joinerAccess(ctx context.Context, entrance *door, cluster domain.Document) (access, error) {
	files, err := s.downloadCertificates(ctx, entrance.client)
	if err != nil {
		return access{}, err
	}
	layout := layoutIn(cluster)
	if files["ca.key"] == nil {
		// With an external CA, the operator has put this node's certificates in place.
		return s.diskAccess(layout, "")
	}
	user := "kairos-kubeadm:" + s.name()
	pair, err := pki.Client(pki.Pair{Cert: files["ca.crt"], Key: files["ca.key"]}, user, "system:masters")
	if err != nil {
		return access{}, err
	}
	admin := access{machine: s.machine}
	if layout.EtcdDir != "" {
		admin.etcdCA = files["etcd-ca.crt"]
		if admin.etcdClient, err = pki.Client(pki.Pair{Cert: admin.etcdCA, Key: files["etcd-ca.key"]}, user); err != nil {
			return access{}, err
		}
	}
	admin.client, err = kube.New(s.machine.Network, &rest.Config{
		Host:            entrance.config.Host,
		TLSClientConfig: rest.TLSClientConfig{CAData: files["ca.crt"], CertData: pair.Cert, KeyData: pair.Key},
	})
	return admin, err
}

// tidyEtcd removes the learners of joins that died, since etcd admits one at a time. A learner has no vote and no
// data of its own, and its join no longer holds the Lease. It reports whether this node's own data has lost its member.
func (s *step) tidyEtcd(ctx context.Context, admin access, keepOwnLearner bool) (startOver bool, err error) {
	if admin.etcdCA == nil {
		return false, nil
	}
	view, err := admin.view(ctx)
	if err != nil {
		return false, err
	}
	startOver = s.Disk.EtcdData == machine.Yes
	for _, member := range view.members {
		if member.Learner && (!s.isOwn(member) || !keepOwnLearner) {
			s.log.Infof("Removing the etcd learner at %s, whose join has stopped.", member.Host)
			err = errors.Join(err, view.etcd.Remove(ctx, member.ID))
		} else if s.isOwn(member) {
			startOver = false
		}
	}
	return startOver, err
}
