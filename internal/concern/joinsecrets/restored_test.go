package joinsecrets

import (
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/state"
)

func TestARestoreBringsNoReplacedSecretBack(t *testing.T) {
	file := domain.ClusterContext{Role: domain.RoleControlPlane, Token: "a-secret"}
	own, key := file.Token.ID(), file.CertificateKeyID()
	for _, tt := range []struct {
		name       string
		restored   RestoredJoin
		revoked    []string
		dropUpload bool
	}{
		{"nothing has changed", RestoredJoin{Found: Published{Token: true, Opens: true}, Tokens: []string{own, "second"}}, nil, false},
		{"the file is newer than the backup", RestoredJoin{Tokens: []string{"former"}}, []string{"former"}, true},
		{"only its key is", RestoredJoin{Found: Published{Token: true}, Tokens: []string{own}}, nil, true},
		{"the file is older than the backup", RestoredJoin{Record: state.JoinRecord{RevokedTokens: []string{own}, RetiredKeys: []string{key}}, Tokens: []string{"newer"}}, []string{own}, false},
		{"both are older than what the node has seen", RestoredJoin{
			Known: state.JoinRecord{RevokedTokens: []string{own}, RetiredKeys: []string{key}}, Found: Published{Token: true, Opens: true}, Tokens: []string{own},
		}, []string{own}, true},
		{"the backup's key lies between the two", RestoredJoin{
			Record: state.JoinRecord{RetiredKeys: []string{key}}, Known: state.JoinRecord{RetiredKeys: []string{key, "between"}}, Found: Published{Token: true},
		}, nil, true},
		{"the cluster was protected after the backup", RestoredJoin{Known: state.JoinRecord{Protected: true}, Found: Published{Token: true, Opens: true}}, nil, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if record, drop := tt.restored.GiveUp(file); !slices.Equal(record.RevokedTokens, tt.revoked) || drop != tt.dropUpload {
				t.Errorf("got %+v and %t, want %q and %t", record, drop, tt.revoked, tt.dropUpload)
			}
		})
	}
}
