package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// certificatePhases and podPhases are the `kubeadm init phase` commands that make each component.
var (
	certificatePhases = []struct {
		component   part.Name
		phase, file string
	}{
		{part.APIServerCertificate, "apiserver", "apiserver"},
		{part.EtcdCertificates, "etcd-server", "etcd/server"},
		{part.EtcdCertificates, "etcd-peer", "etcd/peer"},
	}
	podPhases = map[part.Name][]string{
		part.Etcd:              {"etcd", "local"},
		part.APIServer:         {"control-plane", "apiserver"},
		part.ControllerManager: {"control-plane", "controller-manager"},
		part.Scheduler:         {"control-plane", "scheduler"},
	}
)

// reconfigure tries settings on this node, and publishes them only if they work here.
func (s *step) reconfigure(ctx context.Context) error {
	s.config = s.plan.Review.File
	if s.Disk.ControlPlane != machine.Yes {
		return s.runReconfigure(ctx, nil)
	}
	return s.withAdmin(func(admin access) error {
		review := s.plan.Review
		if err := s.judge(review.Fingerprint(), func() error {
			// If kubeadm cannot make the pod, the trial says why.
			if pod, changes, _ := s.etcdAfter(ctx, review); changes {
				return s.checkEtcdStep(ctx, admin, pod.Version(), plan.ChangeRefused)
			}
			return ctx.Err()
		}); err != nil {
			return err
		}
		return s.exclusively(ctx, admin, plan.MayRestart, func(ctx context.Context) error {
			live, record, err := readSettings(ctx, admin.client)
			if err != nil || fingerprint.Of(live) != fingerprint.Of(s.Member.Live) || record.Settings.Generation != s.Member.Record.Settings.Generation {
				// Another control plane has published since the review, which the next pass makes anew.
				return err
			}
			if _, changes, _ := s.etcdAfter(ctx, review); changes {
				if err := s.snapshot(ctx, admin, "etcd-image"); err != nil {
					return err
				}
			}
			return s.runReconfigure(ctx, admin.client)
		})
	})
}

// runReconfigure needs api only on a control plane.
func (s *step) runReconfigure(ctx context.Context, client *kube.Client) error {
	review := s.plan.Review
	s.progress("Applying changed settings.")
	documents, err := s.phaseDocuments(review.File, review.Target.Cluster, review.Target.Kubelet)
	if err != nil {
		return err
	}
	if err := s.prepareAPIServer(ctx, client, review.Target.Cluster); err != nil {
		return err
	}
	if err := s.beginChange(state.Change{}); err != nil {
		return err
	}
	if err := s.tryChanges(ctx, client, documents); err != nil {
		if ctx.Err() != nil {
			return err
		}
		return s.reject(ctx, err)
	}
	if review.Publish != nil {
		if err := s.publish(ctx, client, documents, &review); err != nil {
			// The settings are not at fault, so they are tried again after RollBack.
			return fmt.Errorf("publish the settings: %w", err)
		}
	}
	return s.endChange(func(member *state.Member) { s.accept(member, review) })
}

func (s *step) tryChanges(ctx context.Context, client *kube.Client, documents render.Documents) error {
	review := s.plan.Review
	phase := func(args ...string) error {
		return s.kubeadm().RunWith(ctx, documents, append([]string{"init", "phase"}, args...)...)
	}
	for _, certificate := range certificatePhases {
		if !settings.Reached(review.Changes, certificate.component) {
			continue
		}
		// kubeadm keeps a pair that it finds.
		base := filepath.Join(s.files().Layout.CertificatesDir, certificate.file)
		if err := errors.Join(s.machine.Disk.Remove(base+".crt"), s.machine.Disk.Remove(base+".key"), phase("certs", certificate.phase)); err != nil {
			return err
		}
	}
	for _, component := range part.StaticPods {
		if settings.Reached(review.Changes, component) {
			if err := s.replacePod(ctx, component, func() error { return phase(podPhases[component]...) }); err != nil {
				return err
			}
		}
	}
	if settings.Reached(review.Changes, part.Kubelet) {
		s.progress("Restarting the kubelet with its new settings.")
		if err := phase("kubelet-start"); err != nil {
			return err
		}
		if err := s.waitForKubelet(ctx); err != nil {
			return err
		}
	}
	if s.Disk.ControlPlane != machine.Yes {
		return nil
	}
	// One component's settings can break another, and the next control plane must not start before this one is whole.
	if err := retry.Until(ctx, s.healthLimit(), time.Second, s.checkControlPlane); err != nil {
		return err
	}
	// Another etcd, or another place in it, is healthy too.
	if err := retry.Until(ctx, steady, time.Second, func(ctx context.Context) error { return s.checkOwnCluster(ctx, s.State.Member) }); err != nil {
		return err
	}
	if settings.Reached(review.Changes, part.KubeProxy) {
		return s.replaceKubeProxy(ctx, client)
	}
	return nil
}

func (s *step) replacePod(ctx context.Context, component part.Name, writeManifest func() error) error {
	manifest := staticpod.Path(paths.Manifests, component)
	old, err := s.machine.Disk.ReadFile(manifest)
	if errors.Is(err, fs.ErrNotExist) {
		// This node does not run the component.
		return nil
	}
	running, err := s.container(ctx, component)
	if err != nil {
		return err
	}
	if err := writeManifest(); err != nil {
		return err
	}
	if written, err := s.machine.Disk.ReadFile(manifest); err != nil || bytes.Equal(old, written) {
		return err
	}
	s.progress(fmt.Sprintf("Restarting %s with its new settings.", component))
	return s.waitForNewPod(ctx, component, running)
}

func (s *step) replaceKubeProxy(ctx context.Context, client *kube.Client) error {
	s.progress("Restarting kube-proxy with its new settings.")
	if err := s.remember(func(stored *state.State) { stored.Change.KubeProxy = s.Member.Live.KubeProxy }); err != nil {
		return err
	}
	wanted := s.plan.Review.Publish.KubeProxy
	revision := fingerprint.Of(wanted)
	// The API server may be just back from its own restart.
	if err := retry.Until(ctx, time.Minute, time.Second, func(ctx context.Context) error { return client.SetKubeProxy(ctx, wanted, revision, s.name()) }); err != nil {
		return err
	}
	return client.WaitForKubeProxy(ctx, revision, s.name(), steady, s.healthLimit())
}

// publish stores the settings in the cluster, and has review follow the form that kubeadm stores them in.
func (s *step) publish(ctx context.Context, client *kube.Client, documents render.Documents, review *settings.Review) error {
	if len(review.Changes) > 0 {
		if err := s.kubeadm().RunWith(ctx, documents, "init", "phase", "upload-config", "all"); err != nil {
			return err
		}
	}
	return retry.Until(ctx, time.Minute, time.Second, func(ctx context.Context) error {
		stored, record, err := readSettings(ctx, client)
		if err != nil {
			return err
		}
		review.Target.Cluster, review.Target.Kubelet = stored.Cluster, stored.Kubelet
		if record.Settings.Generation >= review.Generation {
			return nil
		}
		return updateRecord(ctx, client, func(record *plan.Record) { record.Settings = record.Settings.With(review.File, review.Changes...) })
	})
}

func (s *step) accept(member *state.Member, review settings.Review) {
	// The stored one may hold keys of a later release.
	if member.Cluster == nil || fingerprint.Of(*member.Cluster) != fingerprint.Of(review.File) {
		member.Cluster = &review.File
	}
	member.Applied, member.Generation, member.Adopted = review.Target, review.Generation, false
	if !s.plan.StillRejected() {
		member.Rejected = nil
	}
}

func (s *step) recordSettings(context.Context) error {
	return s.remember(func(stored *state.State) { s.accept(stored.Member, s.plan.Review) })
}
