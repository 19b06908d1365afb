package node

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// CAHashes are the pins of this node's cluster CA.
func (n *Node) CAHashes(ctx context.Context) ([]string, error) {
	ca := n.machine.Disk.Content(filepath.Join(n.look(ctx, n.ReadDesired()).files().Layout.CertificatesDir, "ca.crt"))
	if pins := pki.Pins(ca); len(pins) > 0 {
		return pins, nil
	}
	return nil, errors.New("this node has no cluster CA; run this on a node that has joined")
}

func (s *step) observeJoinSecrets(ctx context.Context, client *kube.Client) error {
	hasToken, err := client.HasLastingToken(ctx, s.config.Token.BootstrapToken())
	if err != nil {
		return err
	}
	uploaded, err := client.UploadedCertificates(ctx)
	if err != nil {
		return err
	}
	_, err = pki.Decrypt(uploaded.Files, s.config.CertificateKey())
	s.Member.JoinSecrets = plan.JoinSecrets{Token: hasToken, Uploaded: uploaded.Lasting, Opens: uploaded.Files != nil && err == nil}
	return nil
}

// publishJoinSecrets makes a join possible now and for good. It gives up the old secrets only once the new ones work.
func (s *step) publishJoinSecrets(ctx context.Context) error {
	update := s.plan.JoinUpdate
	if err := s.withOwnAPI(func(client *kube.Client) error {
		if update.PutToken {
			if err := client.PutLastingToken(ctx, s.config.Token.BootstrapToken()); err != nil {
				return err
			}
		}
		if update.Upload {
			if err := s.uploadCertificates(ctx, client); err != nil {
				return err
			}
		}
		return s.giveUpJoinSecrets(ctx, client, update)
	}); err != nil {
		return err
	}
	return s.remember(func(stored *state.State) { stored.Member.JoinSecrets = update.Own })
}

func (s *step) uploadCertificates(ctx context.Context, client *kube.Client) error {
	documents, err := s.phaseDocuments(s.config, s.Member.Live.Cluster, nil)
	if err != nil {
		return err
	}
	documents.Init["certificateKey"] = s.config.CertificateKey()
	if err := s.kubeadm().RunWith(ctx, documents, "init", "phase", "upload-certs", "--upload-certs", "--skip-certificate-key-print"); err != nil {
		return err
	}
	return client.KeepUploadedCertificates(ctx)
}

func (s *step) giveUpJoinSecrets(ctx context.Context, client *kube.Client, update plan.JoinUpdate) error {
	protects := s.config.Security.ControlPlaneSecret != "" && (update.Upload || s.Member.JoinSecrets.Opens)
	if update.Replaced == (state.JoinSecrets{}) && (!protects || s.Member.Record.Join.Protected) {
		return nil
	}
	// The record first, or a control plane with the old file would put its token back.
	if err := updateRecord(ctx, client, func(record *plan.Record) {
		record.Join.Protected = record.Join.Protected || protects
		if id := update.Replaced.Token; id != "" {
			record.Join.RevokedTokens = domain.Distinct(append(record.Join.RevokedTokens, id))
		}
		if id := update.Replaced.Key; id != "" {
			record.Join.RetiredKeys = domain.Distinct(append(record.Join.RetiredKeys, id))
		}
	}); err != nil || update.Replaced.Token == "" {
		return err
	}
	s.log.Infof("Revoking the bootstrap token %s.", update.Replaced.Token)
	return client.DeleteToken(ctx, update.Replaced.Token)
}

func (s *step) recordJoinSecrets(context.Context) error {
	return s.remember(func(stored *state.State) {
		stored.Member.GivenUp, stored.Member.BackupOwed = stored.Member.GivenUp.With(s.Member.Record.Join), true
	})
}

// giveUpRestoredSecrets only takes away. The file's secrets are published once the restore is through.
func (s *step) giveUpRestoredSecrets(ctx context.Context, client *kube.Client, known state.JoinRecord) error {
	stored, err := readRecord(ctx, client)
	if err != nil {
		return err
	}
	if err := s.observeJoinSecrets(ctx, client); err != nil {
		return err
	}
	tokens, err := client.UnnamedTokens(ctx)
	if err != nil {
		return err
	}
	givenUp, dropUpload := plan.RestoredJoin{Record: stored.Join, Known: known, Found: s.Member.JoinSecrets, Tokens: tokens}.GiveUp(s.config)
	// Before the record, which would hide from a second attempt that the key is older.
	if dropUpload {
		if err := client.DeleteUploadedCertificates(ctx); err != nil {
			return err
		}
	}
	if !stored.Join.Covers(givenUp) {
		if err := updateRecord(ctx, client, func(record *plan.Record) { record.Join = record.Join.With(givenUp) }); err != nil {
			return err
		}
	}
	for _, id := range tokens {
		if slices.Contains(givenUp.RevokedTokens, id) {
			s.log.Infof("Revoking the backup's bootstrap token %s, which has been replaced.", id)
			err = errors.Join(err, client.DeleteToken(ctx, id))
		}
	}
	return err
}
