package node

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/encryption"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/utils/retry"
)

// encryptedMark says that this API server encrypts, and that no Secret from before is left in the clear.
const encryptedMark = domain.HardeningDir + "/encrypted"

// restartedMark says that the API server has been restarted to encrypt. After a reboot that is done once more.
const restartedMark = paths.Run + "/encrypting"

// forgetEncryption is for a node whose data is replaced, of which the marks say nothing.
func (s *Node) forgetEncryption() error {
	return errors.Join(s.machine.Disk.Remove(encryptedMark), s.machine.Disk.Remove(restartedMark))
}

// auditPolicy records who did what to which object, and never a body, which might be a Secret's.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/version"]
  - level: None
    resources: [{group: coordination.k8s.io, resources: [leases]}]
  - level: Metadata
`

func usesOurEncryption(cluster domain.Document) bool {
	return cluster.APIServerArg(domain.EncryptionFlag) == domain.EncryptionConfig
}

func (s *Node) ownEncryptionKey() []byte {
	config := s.machine.Disk.Content(domain.EncryptionConfig)
	return encryption.Key(config)
}

func (s *Node) writeEncryptionConfig(key []byte, encrypt bool) error {
	return s.machine.Disk.Write(domain.EncryptionConfig, encryption.Config(key, encrypt), 0o600)
}

// prepareAPIServer writes the files of ours that cluster names, before a manifest does.
// api is nil for a cluster that is being founded. Whatever this node's own file says, it follows the cluster.
func (s *step) prepareAPIServer(ctx context.Context, client *kube.Client, cluster domain.Document) error {
	if cluster.APIServerArg("audit-policy-file") == domain.AuditPolicy {
		if err := s.machine.Disk.Write(domain.AuditPolicy, []byte(auditPolicy), 0o600); err != nil {
			return err
		}
	}
	if !usesOurEncryption(cluster) {
		return nil
	}
	own, fresh := s.ownEncryptionKey(), make([]byte, 32)
	_, _ = rand.Read(fresh) // It never fails.
	if client == nil {
		if own != nil {
			return nil
		}
		return errors.Join(s.writeEncryptionConfig(fresh, true), s.machine.Disk.Write(encryptedMark, nil, 0o600))
	}
	live, record, err := readSettings(ctx, client)
	if err != nil {
		return err
	}
	shared, err := client.EncryptionKey(ctx)
	if err == nil && !usesOurEncryption(live.Cluster) {
		shared, err = client.ShareEncryptionKey(ctx, fresh)
	}
	switch {
	case err != nil:
		return err
	case shared == nil && own != nil && s.Joined(), shared != nil && slices.Equal(shared, own):
		return nil
	case shared == nil:
		return api.Wait(plan.ClusterNotReady, "No control plane has shared the key for Secrets yet. If this lasts, see `status` on one.")
	case s.Joined() && s.machine.Disk.Exists(encryptedMark) != machine.No:
		return errors.New("this node encrypts Secrets with another key than the one in the Secret kube-system/kairos-kubeadm-encryption; delete that Secret")
	case record.Encrypting && !s.Joined():
		return errors.Join(s.writeEncryptionConfig(shared, true), s.machine.Disk.Write(encryptedMark, nil, 0o600))
	}
	// It only reads at first, since the other API servers may not have the key yet.
	return s.writeEncryptionConfig(shared, false)
}

func (s *step) observeEncryption(ctx context.Context, client *kube.Client, planes []kube.ControlPlane) error {
	if !usesOurEncryption(s.Member.Live.Cluster) || s.ownEncryptionKey() == nil {
		return nil
	}
	shared, err := client.EncryptionKey(ctx)
	s.Member.Encryption = plan.Encryption{HasKey: true, Shared: shared != nil, Active: s.machine.Disk.Exists(encryptedMark) == machine.Yes, Without: withoutKey(planes)}
	return err
}

func withoutKey(planes []kube.ControlPlane) (names []string) {
	for _, plane := range planes {
		if !slices.Contains(plane.APIServerCommand, "--"+domain.EncryptionFlag+"="+domain.EncryptionConfig) {
			names = append(names, plane.Name)
		}
	}
	return names
}

func (s *step) shareEncryptionKey(ctx context.Context) error {
	return s.withOwnAPI(func(client *kube.Client) error {
		if s.Member.Encryption.Active {
			if err := updateRecord(ctx, client, func(record *plan.Record) { record.Encrypting = true }); err != nil {
				return err
			}
		}
		_, err := client.ShareEncryptionKey(ctx, s.ownEncryptionKey())
		return err
	})
}

// encryptSecrets has this API server write ciphertext, now that every other can read it.
func (s *step) encryptSecrets(ctx context.Context) error {
	return s.withAdmin(func(admin access) error {
		return s.exclusively(ctx, admin, plan.MayRestart, func(ctx context.Context) error {
			// Seen afresh, since one of them may have been rolled back meanwhile.
			if planes, err := admin.client.ControlPlanes(ctx); err != nil || len(withoutKey(planes)) > 0 {
				return err
			}
			if s.machine.Disk.Exists(restartedMark) != machine.Yes {
				if err := s.restartEncrypting(ctx, admin.client); err != nil {
					return err
				}
			}
			s.progress("Encrypting the Secrets that exist.")
			if err := admin.client.At(s.Disk.APIAddress).RewriteSecrets(ctx); err != nil {
				return err
			}
			return s.machine.Disk.Write(encryptedMark, nil, 0o600)
		})
	})
}

func (s *step) restartEncrypting(ctx context.Context, client *kube.Client) error {
	s.progress("Restarting kube-apiserver to encrypt Secrets.")
	if err := updateRecord(ctx, client, func(record *plan.Record) { record.Encrypting = true }); err != nil {
		return err
	}
	if err := s.writeEncryptionConfig(s.ownEncryptionKey(), true); err != nil {
		return err
	}
	if err := s.restartUsers(ctx, []part.Name{part.APIServer}); err != nil {
		return err
	}
	if err := retry.Until(ctx, s.healthLimit(), time.Second, s.checkControlPlane); err != nil {
		return err
	}
	return s.machine.Disk.Write(restartedMark, nil, 0o600)
}
