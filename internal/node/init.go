package node

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// init runs kubeadm init, which keeps the keys and the etcd data that it finds.
// The certificates are uploaded only afterwards, so no control plane joins an unfinished cluster.
func (s *step) init(ctx context.Context) error {
	if err := s.checkGivenCA(); err != nil {
		return err
	}
	if err := s.begin(ctx, s.config, s.config.Kubeadm.Cluster); err != nil {
		return err
	}
	if err := s.placeGivenCA(); err != nil {
		return err
	}
	if err := s.prepareAPIServer(ctx, nil, s.config.Kubeadm.Cluster); err != nil {
		return err
	}
	skip := []string{"show-join-command"}
	// kubeadm writes the manifests before the kubelet's config, and its preflight would refuse them.
	if s.pastPreflight(s.State) || slices.ContainsFunc(s.files().Own(s.State.Given), func(name string) bool { return filepath.Dir(name) == paths.Manifests }) {
		skip = append(skip, "preflight")
	}
	documents, err := s.entryDocuments(s.config, skip...)
	if err != nil {
		return err
	}
	finishImports, err := s.importBesideInit(ctx, documents)
	if err != nil {
		return err
	}
	stopWatching := s.watchForService(ctx)
	err = s.kubeadm().RunWith(ctx, documents, "init", "--skip-token-print", "--skip-certificate-key-print")
	stopWatching()
	if err != nil {
		return errors.Join(s.withControlPlaneError(ctx, err), finishImports())
	}
	return errors.Join(s.finish(0, nil), finishImports())
}

// watchForService records the moment from which this node's etcd may hold something of value.
func (s *step) watchForService(ctx context.Context) (stop func()) {
	return inBackground(ctx, func(ctx context.Context) {
		_ = retry.Until(ctx, 24*time.Hour, 250*time.Millisecond, func(ctx context.Context) error {
			if err := s.checkStaticPod(ctx, part.APIServer); err != nil {
				return err
			}
			if err := state.File.Update(s.machine.Disk, func(stored *state.State) { stored.Intent.Served = true }); err != nil {
				return err
			}
			return s.grantAdminRights(ctx)
		})
	})
}

// inBackground runs work until it ends or stop is called, which waits for it.
func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() { cancel(); <-done }
}

// grantAdminRights does through the local API server what kubeadm does later through the endpoint.
// A user's kube-vip needs admin.conf's rights before there is an endpoint.
func (s *Node) grantAdminRights(ctx context.Context) error {
	pod, err := staticpod.Read(s.machine.Disk, paths.Manifests, part.APIServer)
	if err != nil {
		return err
	}
	client, err := kube.FromKubeconfig(s.machine, paths.Kubernetes+"/super-admin.conf")
	if err != nil {
		return retry.Stop(err)
	}
	defer client.Close()
	return client.At(pod.Annotations[kube.APIAddressAnnotation]).BindClusterAdmins(ctx)
}

// resumeInit first clears away what kubeadm would refuse and can make again.
func (s *step) resumeInit(ctx context.Context) error {
	files := s.files()
	stale := s.Disk.Torn
	if fingerprint.Of(s.config) != s.State.Intent.File {
		// These carry the endpoint and the SANs.
		stale = slices.DeleteFunc(files.Own(s.State.Given), func(name string) bool {
			base := filepath.Base(name)
			return !slices.Contains(s.Disk.Torn, name) && !strings.HasPrefix(base, "apiserver.") && filepath.Ext(base) != ".conf"
		})
	}
	if err := files.SetAside(stale, false); err != nil {
		return err
	}
	return s.init(ctx)
}
