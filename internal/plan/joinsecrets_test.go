package plan

import (
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/state"
)

func TestJoinSecrets(t *testing.T) {
	old := settled(domain.RoleControlPlane).State.Member.JoinSecrets
	protect := func(w *world) { w.Cluster.Security.ControlPlaneSecret, w.Member.JoinSecrets.Opens = "ours", false }
	newToken := func(w *world) { w.Cluster.Token, w.Member.JoinSecrets = "new", JoinSecrets{Uploaded: true} }
	for _, tt := range []struct {
		name   string
		change func(*world)
		want   JoinUpdate
	}{
		{"a new secret encrypts anew", protect, JoinUpdate{Upload: true, Replaced: state.JoinSecrets{Key: old.Key}}},
		{"a new token revokes the old", newToken, JoinUpdate{PutToken: true, Upload: true, Replaced: old}},
		{"a stale file does not revive its token", func(w *world) {
			w.Member.JoinSecrets = JoinSecrets{Uploaded: true}
			w.Member.Record.Join = JoinRecord{RevokedTokens: []string{old.Token}, RetiredKeys: []string{old.Key}}
		}, JoinUpdate{}},
		{"a new token does not weaken a protected cluster", func(w *world) { newToken(w); w.Member.Record.Join.Protected = true },
			JoinUpdate{PutToken: true, Replaced: state.JoinSecrets{Token: old.Token}}},
		{"nor does a lost Secret", func(w *world) { w.Member.JoinSecrets, w.Member.Record.Join.Protected = JoinSecrets{Token: true}, true }, JoinUpdate{}},
		{"a secret that was replaced meanwhile stays so", func(w *world) {
			protect(w)
			w.Member.Record.Join = JoinRecord{Protected: true, RetiredKeys: []string{w.Cluster.CertificateKeyID()}}
		}, JoinUpdate{}},
		{"an adopted node revokes nothing", func(w *world) { newToken(w); w.State.Member.JoinSecrets = state.JoinSecrets{} }, JoinUpdate{PutToken: true}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := settled(domain.RoleControlPlane)
			tt.change(w)
			got := w.next().JoinUpdate
			if got.Own = (state.JoinSecrets{}); got != tt.want {
				t.Errorf("got %+v, want %+v", got, tt.want)
			}
		})
	}
}

func TestWhatIsGivenUpIsRecordedOnEveryControlPlane(t *testing.T) {
	revoke := func(w *world) { w.Member.Record.Join.RevokedTokens = []string{"abcdef"} }
	check(t, []example{
		{"news", settled(controlPlane), revoke, "Working:RecordJoinSecrets"},
		{"known", settled(controlPlane), func(w *world) { revoke(w); w.State.Member.GivenUp = w.Member.Record.Join }, ""},
	})
}

func TestARestoreBringsNoReplacedSecretBack(t *testing.T) {
	file := *fileFor(controlPlane)
	own, key := file.Token.ID(), file.CertificateKeyID()
	for _, tt := range []struct {
		name       string
		restored   RestoredJoin
		revoked    []string
		dropUpload bool
	}{
		{"nothing has changed", RestoredJoin{Found: JoinSecrets{Token: true, Opens: true}, Tokens: []string{own, "second"}}, nil, false},
		{"the file is newer than the backup", RestoredJoin{Tokens: []string{"former"}}, []string{"former"}, true},
		{"only its key is", RestoredJoin{Found: JoinSecrets{Token: true}, Tokens: []string{own}}, nil, true},
		{"the file is older than the backup", RestoredJoin{Record: JoinRecord{RevokedTokens: []string{own}, RetiredKeys: []string{key}}, Tokens: []string{"newer"}}, []string{own}, false},
		{"both are older than what the node has seen", RestoredJoin{
			Known: JoinRecord{RevokedTokens: []string{own}, RetiredKeys: []string{key}}, Found: JoinSecrets{Token: true, Opens: true}, Tokens: []string{own},
		}, []string{own}, true},
		{"the backup's key lies between the two", RestoredJoin{
			Record: JoinRecord{RetiredKeys: []string{key}}, Known: JoinRecord{RetiredKeys: []string{key, "between"}}, Found: JoinSecrets{Token: true},
		}, nil, true},
		{"the cluster was protected after the backup", RestoredJoin{Known: JoinRecord{Protected: true}, Found: JoinSecrets{Token: true, Opens: true}}, nil, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if record, drop := tt.restored.GiveUp(file); !slices.Equal(record.RevokedTokens, tt.revoked) || drop != tt.dropUpload {
				t.Errorf("got %+v and %t, want %q and %t", record, drop, tt.revoked, tt.dropUpload)
			}
		})
	}
}
