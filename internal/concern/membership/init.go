package membership

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// init runs kubeadm init, which keeps the keys and the etcd data that it finds.
// The certificates are uploaded only afterwards, so no control plane joins an unfinished cluster.
func (n *facts) init(ctx context.Context) error {
	if err := n.checkGivenCA(); err != nil {
		return err
	}
	finishImports := func() error { return nil }
	err := n.enter(ctx, n.Config, n.Config.Kubeadm.Cluster, 0, func(ctx context.Context) error { return n.runInit(ctx, &finishImports) })
	return errors.Join(err, finishImports())
}

// runInit sets finishImports if it has started any.
func (n *facts) runInit(ctx context.Context, finishImports *func() error) error {
	if err := n.placeGivenCA(); err != nil {
		return err
	}
	if err := n.room.PrepareAPIServer(ctx, n.Node, nil, n.Config.Kubeadm.Cluster); err != nil {
		return err
	}
	skip := []string{"show-join-command"}
	// kubeadm writes the manifests before the kubelet's config, and its preflight would refuse them.
	if n.pastPreflight(n.State) || slices.ContainsFunc(n.Files().Own(n.State.Given), func(name string) bool { return filepath.Dir(name) == paths.Manifests }) {
		skip = append(skip, "preflight")
	}
	documents, err := n.entryDocuments(n.Config, skip...)
	if err != nil {
		return err
	}
	finish, err := n.room.ImportBesideInit(ctx, n.Node, documents)
	if err != nil {
		return err
	}
	*finishImports = finish
	stopWatching := n.watchForService(ctx)
	err = n.Kubeadm().RunWith(ctx, documents, "init", "--skip-token-print", "--skip-certificate-key-print")
	stopWatching()
	if err != nil {
		return n.WithControlPlaneError(ctx, err)
	}
	return nil
}

// watchForService records the moment from which this node's etcd may hold something of value.
func (n *facts) watchForService(ctx context.Context) (stop func()) {
	return concern.InBackground(ctx, func(ctx context.Context) {
		_ = retry.Until(ctx, 24*time.Hour, 250*time.Millisecond, func(ctx context.Context) error {
			if err := n.CheckStaticPod(ctx, part.APIServer); err != nil {
				return err
			}
			if err := state.File.Update(n.Disk, func(stored *state.Node) { stored.Intent.Served = true }); err != nil {
				return err
			}
			return n.prepareCluster(ctx)
		})
	})
}

// prepareCluster does at once, through the local API server, what kubeadm and the controller manager do later.
func (n *facts) prepareCluster(ctx context.Context) error {
	pod, err := n.Manifest(part.APIServer)
	if err != nil {
		return err
	}
	client, err := kube.FromKubeconfig(n.Machine, paths.SuperAdminKubeconfig)
	if err != nil {
		return retry.Stop(err)
	}
	defer client.Close()
	local := client.At(pod.Annotations[kube.APIAddressAnnotation])
	// A user's kube-vip needs admin.conf's rights before there is an endpoint.
	if err := local.BindClusterAdmins(ctx); err != nil || !usualControllers(n.Config.Kubeadm.Cluster) {
		return err
	}
	return local.MakeControllerAccounts(ctx)
}

// usualControllers is false if some of their accounts, which have wide rights, might not exist without us.
func usualControllers(cluster domain.Document) bool {
	return cluster.Arg("controllers", "controllerManager", "extraArgs") == "" &&
		cluster.Arg("use-service-account-credentials", "controllerManager", "extraArgs") == ""
}

// resumeInit first clears away what kubeadm would refuse and can make again.
func (n *facts) resumeInit(ctx context.Context) error {
	files := n.Files()
	stale := n.Found.Torn
	if fingerprint.Of(n.Config) != n.State.Intent.File {
		// These carry the endpoint and the SANs.
		stale = slices.DeleteFunc(files.Own(n.State.Given), func(name string) bool {
			base := filepath.Base(name)
			return !slices.Contains(n.Found.Torn, name) && !strings.HasPrefix(base, "apiserver.") && filepath.Ext(base) != ".conf"
		})
	}
	if err := files.SetAside(stale, false); err != nil {
		return err
	}
	return n.init(ctx)
}

func (n *facts) givenCA() (ca pki.Pair, given bool) {
	if section := n.Config.Security.CA; section != nil {
		return pki.Pair{Cert: []byte(section.Certificate), Key: []byte(section.Key)}, true
	}
	return ca, false
}

// checkGivenCA writes nothing, since it is asked again every few seconds for as long as it refuses.
func (n *facts) checkGivenCA() error {
	ca, given := n.givenCA()
	if !given {
		return nil
	}
	if from, until := pki.Validity(ca.Cert); time.Now().Before(from) || time.Now().After(until) {
		return api.Wait(concern.ClockImplausible, "By this machine's clock, security.ca is not valid: it lasts from %s to %s. Set the clock, or give a CA that is valid.",
			from.UTC().Format(time.DateOnly), until.UTC().Format(time.DateOnly))
	}
	err := n.Files().CheckRoomForCA(ca)
	if errors.Is(err, nodefiles.ErrOtherCA) {
		return api.Blocked(CAMismatch, "%s holds another CA than security.ca, so no cluster is created. Move ca.crt and ca.key away, or take security.ca out.",
			n.Files().Layout.CertificatesDir)
	}
	return err
}

// placeGivenCA puts security.ca where kubeadm init will find it. It runs under the intent, so the files count as our own.
func (n *facts) placeGivenCA() error {
	if ca, given := n.givenCA(); given {
		return n.Files().PlaceCA(ca)
	}
	return nil
}
