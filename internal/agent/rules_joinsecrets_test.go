package agent

import (
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern/joinsecrets"
	"kairos-kubeadm/internal/state"
)

func TestJoinSecrets(t *testing.T) {
	old := settled(domain.RoleControlPlane).State.Member.JoinSecrets
	protect := func(w *world) { w.Cluster.Security.ControlPlaneSecret, w.Member.JoinSecrets.Opens = "ours", false }
	newToken := func(w *world) { w.Cluster.Token, w.Member.JoinSecrets = "new", joinsecrets.Published{Uploaded: true} }
	for _, tt := range []struct {
		name   string
		change func(*world)
		want   joinsecrets.Update
	}{
		{"a new secret encrypts anew", protect, joinsecrets.Update{Upload: true, Replaced: state.JoinSecrets{Key: old.Key}}},
		{"a new token revokes the old", newToken, joinsecrets.Update{PutToken: true, Upload: true, Replaced: old}},
		{"a stale file does not revive its token", func(w *world) {
			w.Member.JoinSecrets = joinsecrets.Published{Uploaded: true}
			w.Member.Record.Join = state.JoinRecord{RevokedTokens: []string{old.Token}, RetiredKeys: []string{old.Key}}
		}, joinsecrets.Update{}},
		{"a new token does not weaken a protected cluster", func(w *world) { newToken(w); w.Member.Record.Join.Protected = true },
			joinsecrets.Update{PutToken: true, Replaced: state.JoinSecrets{Token: old.Token}}},
		{"nor does a lost Secret", func(w *world) {
			w.Member.JoinSecrets, w.Member.Record.Join.Protected = joinsecrets.Published{Token: true}, true
		}, joinsecrets.Update{}},
		{"a secret that was replaced meanwhile stays so", func(w *world) {
			protect(w)
			w.Member.Record.Join = state.JoinRecord{Protected: true, RetiredKeys: []string{w.Cluster.CertificateKeyID()}}
		}, joinsecrets.Update{}},
		{"an adopted node revokes nothing", func(w *world) { newToken(w); w.State.Member.JoinSecrets = state.JoinSecrets{} }, joinsecrets.Update{PutToken: true}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := settled(domain.RoleControlPlane)
			tt.change(w)
			got := w.next().joinUpdate()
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
