// Package joinsecrets keeps the token and the certificates that machines join with in the cluster, and those that were replaced out of it.
package joinsecrets

import (
	"context"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	PublishJoinSecrets api.Reason = "PublishJoinSecrets"
	RecordJoinSecrets  api.Reason = "RecordJoinSecrets"
	LetJoinersReport   api.Reason = "LetJoinersReport"
)

// SecretsStale is the reason of a node that could not join again with its file's secrets.
const SecretsStale api.Reason = "SecretsStale"

type facts struct {
	*concern.Node `json:"-"`
	Published     Published
	// Muted says that a machine which is stuck in its join may not tell the cluster.
	Muted bool
	// Accepted says whether the cluster knows a worker's token.
	Accepted machine.Answer
	// Update and Stale are set by decide. Stale is zero unless the cluster has other secrets than the file.
	Update Update
	Stale  engine.Verdict
}

// Concern is the room's.
func Concern(knock Knock) concern.Rule {
	last := tokenCheck{knock: knock}
	return concern.Of[*facts]{
		Name: "join secrets", Needs: concern.Healthy,
		Observe: func(ctx context.Context, n *concern.Node) *facts { return observe(ctx, n, &last) }, Decide: (*facts).decide, Judge: (*facts).judge,
		Actions: engine.Actions[*facts]{
			PublishJoinSecrets: (*facts).publishJoinSecrets, RecordJoinSecrets: (*facts).recordJoinSecrets, LetJoinersReport: (*facts).letJoinersReport,
		},
	}
}

func observe(ctx context.Context, n *concern.Node, last *tokenCheck) *facts {
	found := &facts{Node: n}
	if n.Config.Token == "" {
		return found
	}
	n.Ask(func(client *kube.Client) error {
		mayReport, err := client.JoinersMayReport(ctx)
		if found.Muted = !mayReport; err != nil {
			return err
		}
		return found.read(ctx, client)
	})
	if n.InService() && !n.IsControlPlane() && n.Cluster.APIError == "" {
		found.Accepted = last.refresh(ctx, n)
	}
	return found
}

// Published is what a control plane finds of its own file's join secrets in the cluster.
type Published struct {
	// Token says that the cluster accepts it, with no expiry.
	Token bool
	// Uploaded says that there are uploaded certificates with no expiry; Opens, that this file's key decrypts them.
	Uploaded, Opens bool
	// Aged says that one of them is a CA which has since been extended.
	Aged bool
}

// Update is what PublishJoinSecrets carries out.
type Update struct {
	PutToken, Upload bool
	// Replaced are the secrets that this node's file had before; a field is empty if it is not to be given up.
	Replaced state.JoinSecrets
	// Own are the file's.
	Own state.JoinSecrets
}

// decide publishes a secret that is missing or that has changed in this node's own file.
func (n *facts) decide(p *engine.Plan) {
	if !n.IsControlPlane() || !n.Configured() || !p.Holds(concern.KeysSettled) {
		return
	}
	record, found, before := n.Cluster.Record.Join, n.Published, n.State.Member.JoinSecrets
	own := state.JoinSecrets{Token: n.Config.Token.ID(), Key: n.Config.CertificateKeyID()}
	protects := n.Config.Security.ControlPlaneSecret != ""
	update := Update{Own: own}
	stale := func(cause, remedy string) {
		n.Stale = engine.Found(api.JoinSecrets, api.Degraded, SecretsStale, "%s", cause).Mend("%s", remedy)
		p.Note("%s", n.Stale.Text())
	}

	if slices.Contains(record.RevokedTokens, own.Token) {
		stale("This cloud-config's cluster_token has been revoked.", "Give it the one that the other control planes have.")
	} else {
		update.PutToken = !found.Token
		if before.Token != own.Token {
			update.Replaced.Token = before.Token
		}
	}

	changed := before.Key != "" && before.Key != own.Key
	switch {
	case found.Uploaded && found.Opens:
		update.Upload = found.Aged
	case record.Protected && !protects:
		stale("The cluster uses security.controlPlaneSecret and this cloud-config has none.", "Add it, or this machine cannot rejoin if it is wiped.")
	case slices.Contains(record.RetiredKeys, own.Key):
		stale("This cloud-config's join secrets have been replaced.", "Give it those that the other control planes have.")
	case !found.Uploaded || changed || protects && !record.Protected:
		if update.Upload = true; changed {
			update.Replaced.Key = before.Key
		}
	default:
		stale("The uploaded certificates do not open with this cloud-config's secrets, so a control plane with it cannot join.",
			"If this cloud-config is right, delete the Secret kube-system/kubeadm-certs.")
	}

	if update.PutToken || update.Upload || before != own || protects && found.Opens && !record.Protected {
		n.Update = update
		p.Add(api.Act(PublishJoinSecrets, "Publishing the token and certificates that later machines join with.").With(update.revocations()))
	} else if !n.State.Member.GivenUp.Covers(record) {
		p.Add(api.Act(RecordJoinSecrets, "Recording which join tokens and keys are revoked, so that a restore does not bring them back."))
	}
	if n.Muted {
		p.Add(api.Act(LetJoinersReport, "Letting a machine that is stuck in its join say so in an event."))
	}
}

func (u Update) revocations() (details []string) {
	if u.Replaced.Token != "" {
		details = append(details, "revokes the former cluster_token (ID "+u.Replaced.Token+") for good: a machine whose cloud-config still has it can no longer join, or come back after its certificate has expired")
	}
	if u.Replaced.Key != "" {
		details = append(details, "retires the former key to the certificates for good: a control plane whose cloud-config still has the former secrets can no longer join")
	}
	return details
}

func (n *facts) letJoinersReport(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error { return client.LetJoinersReport(ctx) })
}

func (n *facts) read(ctx context.Context, client *kube.Client) error {
	hasToken, err := client.HasLastingToken(ctx, n.Config.Token.BootstrapToken())
	if err != nil {
		return err
	}
	uploaded, err := client.UploadedCertificates(ctx)
	if err != nil {
		return err
	}
	files, err := pki.Decrypt(uploaded.Files, n.Config.CertificateKey())
	n.Published = Published{Token: hasToken, Uploaded: uploaded.Lasting, Opens: uploaded.Files != nil && err == nil}
	for name, own := range map[string]string{"ca.crt": "ca.crt", "front-proxy-ca.crt": "front-proxy-ca.crt", "etcd-ca.crt": "etcd/ca.crt"} {
		n.Published.Aged = n.Published.Aged || pki.Outlasts(n.Disk.Content(n.Files().InPKI(own)), files[name], n.Now)
	}
	return nil
}

// publishJoinSecrets makes a join possible now and for good. It gives up the old secrets only once the new ones work.
func (n *facts) publishJoinSecrets(ctx context.Context) error {
	update := n.Update
	if err := n.WithOwnAPI(func(client *kube.Client) error {
		if update.PutToken {
			if err := client.PutLastingToken(ctx, n.Config.Token.BootstrapToken()); err != nil {
				return err
			}
		}
		if update.Upload {
			if err := n.uploadCertificates(ctx, client); err != nil {
				return err
			}
		}
		return n.giveUpJoinSecrets(ctx, client, update)
	}); err != nil {
		return err
	}
	return n.Remember(func(stored *state.Node) { stored.Member.JoinSecrets = update.Own })
}

func (n *facts) uploadCertificates(ctx context.Context, client *kube.Client) error {
	documents, err := n.PhaseDocuments(n.Config, n.Cluster.Live.Cluster, nil)
	if err != nil {
		return err
	}
	documents.Init["certificateKey"] = n.Config.CertificateKey()
	if err := n.Kubeadm().RunWith(ctx, documents, "init", "phase", "upload-certs", "--upload-certs", "--skip-certificate-key-print"); err != nil {
		return err
	}
	return client.KeepUploadedCertificates(ctx)
}

func (n *facts) giveUpJoinSecrets(ctx context.Context, client *kube.Client, update Update) error {
	protects := n.Config.Security.ControlPlaneSecret != "" && (update.Upload || n.Published.Opens)
	if update.Replaced == (state.JoinSecrets{}) && (!protects || n.Cluster.Record.Join.Protected) {
		return nil
	}
	// The record first, or a control plane with the old file would put its token back.
	if err := concern.UpdateRecord(ctx, client, func(record *concern.Record) {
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
	n.Log.Infof("Revoking the bootstrap token %s.", update.Replaced.Token)
	return client.DeleteToken(ctx, update.Replaced.Token)
}

func (n *facts) recordJoinSecrets(context.Context) error {
	return n.Remember(func(stored *state.Node) {
		stored.Member.GivenUp, stored.Member.BackupOwed = stored.Member.GivenUp.With(n.Cluster.Record.Join), true
	})
}
