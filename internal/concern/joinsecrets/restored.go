package joinsecrets

import (
	"context"
	"errors"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/state"
)

// RestoredJoin is a freshly restored cluster, as the node that restores it finds it.
type RestoredJoin struct {
	// Record is the backup's, and Known what the node had seen given up.
	Record, Known state.JoinRecord
	// Found are the secrets of the node's file, and Tokens the IDs of all that may have come from a file.
	Found  Published
	Tokens []string
}

// GiveUp works out which of a backup's secrets have been replaced since. A file that the backup does not know is the newer one.
// It returns the cluster's record, and whether the uploaded certificates must go.
func (r RestoredJoin) GiveUp(file domain.ClusterContext) (record state.JoinRecord, dropUpload bool) {
	record = r.Record.With(r.Known)
	if own := file.Token.ID(); !r.Found.Token && !slices.Contains(record.RevokedTokens, own) {
		record = record.With(state.JoinRecord{RevokedTokens: slices.DeleteFunc(slices.Clone(r.Tokens), func(id string) bool { return id == own })})
	}
	if slices.Contains(record.RetiredKeys, file.CertificateKeyID()) || record.Protected && file.Security.ControlPlaneSecret == "" {
		return record, r.Found.Opens || !r.Record.CoversKeys(record)
	}
	return record, !r.Found.Opens
}

// GiveUpRestored only takes away. The file's secrets are published once the restore is through.
func GiveUpRestored(ctx context.Context, node *concern.Node, client *kube.Client, known state.JoinRecord) error {
	n := &facts{Node: node}
	stored, err := concern.ReadRecord(ctx, client)
	if err != nil {
		return err
	}
	if err := n.read(ctx, client); err != nil {
		return err
	}
	tokens, err := client.UnnamedTokens(ctx)
	if err != nil {
		return err
	}
	givenUp, dropUpload := RestoredJoin{Record: stored.Join, Known: known, Found: n.Published, Tokens: tokens}.GiveUp(n.Config)
	// Before the record, which would hide from a second attempt that the key is older.
	if dropUpload {
		if err := client.DeleteUploadedCertificates(ctx); err != nil {
			return err
		}
	}
	if !stored.Join.Covers(givenUp) {
		if err := concern.UpdateRecord(ctx, client, func(record *concern.Record) { record.Join = record.Join.With(givenUp) }); err != nil {
			return err
		}
	}
	for _, id := range tokens {
		if slices.Contains(givenUp.RevokedTokens, id) {
			n.Log.Infof("Revoking the backup's bootstrap token %s, which has been replaced.", id)
			err = errors.Join(err, client.DeleteToken(ctx, id))
		}
	}
	return err
}
