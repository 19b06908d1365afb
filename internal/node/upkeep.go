package node

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

// adopt records a node that something else has built, or whose state was lost. It changes nothing on it.
func (s *step) adopt(ctx context.Context) error {
	// A failure leaves it empty, and it is asked for again at each start.
	sandbox, _ := s.sandboxImage(ctx, s.config.Kubeadm.Cluster)
	member := &state.Member{Cluster: s.plan.Config, Adopted: true, Version: s.runningVersion(), Applied: s.foundSettings()}
	return s.remember(func(stored *state.State) {
		stored.Member, stored.SandboxImage, stored.Given = member, sandbox, s.operatorsFiles()
	})
}

// operatorsFiles are those of an adopted control plane that kubeadm cannot have made, and so cannot make again.
func (s *step) operatorsFiles() []string {
	files := s.files()
	dir := files.Layout.CertificatesDir
	externalCA := s.machine.Disk.Exists(filepath.Join(dir, "ca.key")) != machine.Yes
	return slices.DeleteFunc(files.Existing(), func(name string) bool {
		inPKI := strings.HasPrefix(name, dir+"/")
		forExternalEtcd := inPKI && s.Disk.EtcdPod == machine.No && strings.Contains(name[len(dir):], "etcd")
		fromExternalCA := externalCA && (inPKI || filepath.Ext(name) == ".conf")
		return s.Disk.ControlPlane != machine.Yes || !forExternalEtcd && !fromExternalCA
	})
}

func (s *step) writeMarkers(context.Context) error {
	return s.oldFiles(s.config).Write(s.State.Member.Version)
}

// publishVersion looks again under the Lease, since an API server in mid-upgrade may yet be rolled back.
func (s *step) publishVersion(ctx context.Context) error {
	return s.withAdmin(func(admin access) error {
		publish := func(ctx context.Context) error {
			_, servers, err := admin.apiServers(ctx)
			oldest := plan.OldestAPIServer(servers)
			if err != nil || oldest.IsZero() {
				return err
			}
			return updateRecord(ctx, admin.client, func(record *plan.Record) {
				record.OldestAPIServer, record.Addons = oldest, cmp.Or(record.Addons, oldest)
			})
		}
		if s.Member.Record.OldestAPIServer.IsZero() {
			// The first record lets no kubelet move, and joining control planes would hold it up.
			return publish(ctx)
		}
		return s.exclusively(ctx, admin, plan.MayRestart, publish)
	})
}

// observeKubeletClient serves a certificate that is newer than the cluster's objects, as after a restore or a join with a
// later patch release. From 1.33.12, 1.34.8, 1.35.5 and 1.36.1 kubeadm puts it in no group, and binds its user instead.
func (s *step) observeKubeletClient(ctx context.Context, client *kube.Client) (err error) {
	certificate := s.machine.Disk.Content(filepath.Join(s.files().Layout.CertificatesDir, "apiserver-kubelet-client.crt"))
	if subject := pki.Subject(certificate); subject.CommonName == kube.KubeletClient && len(subject.Organization) == 0 {
		s.Member.KubeletClientUnbound, err = client.LacksKubeletClientBinding(ctx)
	}
	return err
}

func (s *step) bindKubeletClient(ctx context.Context) error {
	return s.withOwnAPI(func(client *kube.Client) error { return client.BindKubeletClient(ctx) })
}

func (s *step) uncordon(ctx context.Context) error {
	return s.withOwnAPI(func(client *kube.Client) error { return client.Uncordon(ctx, s.name()) })
}

func (s *step) releaseOldLock(ctx context.Context) error {
	return s.withOwnAPI(func(client *kube.Client) error { return client.ReleaseOldLock(ctx, s.Hostname) })
}

func (s *step) markNode(ctx context.Context) error {
	return s.withOwnAPI(func(client *kube.Client) error {
		// A Node that has just registered is being written by others too.
		return retry.Until(ctx, 10*time.Second, 200*time.Millisecond, func(ctx context.Context) error {
			node, err := client.Node(ctx, s.name())
			if err != nil {
				return err
			}
			return client.SetMarks(ctx, kube.CompareMarks(node, s.marks()), s.Disk.ControlPlane == machine.Yes)
		})
	})
}
