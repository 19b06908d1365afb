package state

import (
	"slices"

	"kairos-kubeadm/domain"
)

// JoinSecrets are the IDs of a bootstrap token and a certificate key.
type JoinSecrets struct {
	Token string `json:"token"`
	Key   string `json:"key"`
}

// JoinRecord says which join secrets a cluster has given up, so that no stale file or backup brings one back.
type JoinRecord struct {
	// RevokedTokens and RetiredKeys hold IDs.
	RevokedTokens []string `json:"revokedTokens,omitempty"`
	RetiredKeys   []string `json:"retiredKeys,omitempty"`
	// Protected says that the certificate key no longer derives from the token.
	Protected bool `json:"protected,omitempty"`
}

// With returns all that either record has given up.
func (r JoinRecord) With(other JoinRecord) JoinRecord {
	return JoinRecord{
		RevokedTokens: domain.Distinct(slices.Concat(r.RevokedTokens, other.RevokedTokens)),
		RetiredKeys:   domain.Distinct(slices.Concat(r.RetiredKeys, other.RetiredKeys)),
		Protected:     r.Protected || other.Protected,
	}
}

// Covers reports whether r has given up all that other has.
func (r JoinRecord) Covers(other JoinRecord) bool {
	return r.CoversKeys(other) && includes(r.RevokedTokens, other.RevokedTokens)
}

// CoversKeys is Covers for the certificate keys alone.
func (r JoinRecord) CoversKeys(other JoinRecord) bool {
	return (r.Protected || !other.Protected) && includes(r.RetiredKeys, other.RetiredKeys)
}

func includes(all, some []string) bool {
	return !slices.ContainsFunc(some, func(id string) bool { return !slices.Contains(all, id) })
}
