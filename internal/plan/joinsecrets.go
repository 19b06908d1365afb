package plan

import (
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/state"
)

// RecordJoinSecrets is an action.
const RecordJoinSecrets api.Reason = "RecordJoinSecrets"

// JoinRecord is kept by the cluster, and by each control plane.
type JoinRecord = state.JoinRecord

// JoinSecrets is what a control plane finds of its own file's join secrets in the cluster.
type JoinSecrets struct {
	// Token says that the cluster accepts it, with no expiry.
	Token bool
	// Uploaded says that there are uploaded certificates with no expiry; Opens, that this file's key decrypts them.
	Uploaded, Opens bool
}

// JoinUpdate is what PublishJoinSecrets carries out.
type JoinUpdate struct {
	PutToken, Upload bool
	// Replaced are the secrets that this node's file had before; a field is empty if it is not to be given up.
	Replaced state.JoinSecrets
	// Own are the file's.
	Own state.JoinSecrets
}

// joinSecrets publishes a secret that is missing or that has changed in this node's own file.
func (p *planner) joinSecrets() {
	record, found, before := p.Member.Record.Join, p.Member.JoinSecrets, p.State.Member.JoinSecrets
	own := state.JoinSecrets{Token: p.Config.Token.ID(), Key: p.Config.CertificateKeyID()}
	protects := p.Config.Security.ControlPlaneSecret != ""
	update := JoinUpdate{Own: own}

	if slices.Contains(record.RevokedTokens, own.Token) {
		p.note("This file's cluster_token has been revoked. Give it the one that the other control planes have.")
	} else {
		update.PutToken = !found.Token
		if before.Token != own.Token {
			update.Replaced.Token = before.Token
		}
	}

	changed := before.Key != "" && before.Key != own.Key
	switch {
	case found.Uploaded && found.Opens:
	case record.Protected && !protects:
		p.note("The cluster uses security.controlPlaneSecret and this file has none. Add it, or this machine cannot rejoin if it is wiped.")
	case slices.Contains(record.RetiredKeys, own.Key):
		p.note("This file's join secrets have been replaced. Give it those that the other control planes have.")
	case !found.Uploaded || changed || protects && !record.Protected:
		if update.Upload = true; changed {
			update.Replaced.Key = before.Key
		}
	default:
		p.note("The uploaded certificates do not open with this file's secrets, so a control plane with it cannot join. " +
			"If this file is right, delete the Secret kube-system/kubeadm-certs.")
	}

	if update.PutToken || update.Upload || before != own || protects && found.Opens && !record.Protected {
		p.JoinUpdate = update
		p.add(api.Act(PublishJoinSecrets, "Publishing the token and certificates that later machines join with."))
	} else if !p.State.Member.GivenUp.Covers(record) {
		p.add(api.Act(RecordJoinSecrets, "Recording which join secrets are given up, so that no restore brings them back."))
	}
}

// RestoredJoin is a freshly restored cluster, as the node that restores it finds it.
type RestoredJoin struct {
	// Record is the backup's, and Known what the node had seen given up.
	Record, Known JoinRecord
	// Found are the secrets of the node's file, and Tokens the IDs of all that may have come from a file.
	Found  JoinSecrets
	Tokens []string
}

// GiveUp works out which of a backup's secrets have been replaced since. A file that the backup does not know is the newer one.
// It returns the cluster's record, and whether the uploaded certificates must go.
func (r RestoredJoin) GiveUp(file domain.ClusterContext) (record JoinRecord, dropUpload bool) {
	record = r.Record.With(r.Known)
	if own := file.Token.ID(); !r.Found.Token && !slices.Contains(record.RevokedTokens, own) {
		record = record.With(JoinRecord{RevokedTokens: slices.DeleteFunc(slices.Clone(r.Tokens), func(id string) bool { return id == own })})
	}
	if slices.Contains(record.RetiredKeys, file.CertificateKeyID()) || record.Protected && file.Security.ControlPlaneSecret == "" {
		return record, r.Found.Opens || !r.Record.CoversKeys(record)
	}
	return record, !r.Found.Opens
}
