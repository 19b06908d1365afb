package etcd

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"kairos-kubeadm/internal/machine/linux"
)

func TestStaleMembers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	database, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(database.Update(func(tx *bbolt.Tx) error {
		members, err := tx.CreateBucket([]byte("members"))
		if err != nil {
			return err
		}
		return errors.Join(members.Put([]byte("1"), []byte(`{"id":1}`)), members.Put([]byte("ff"), []byte(`{"id":255,"isLearner":true}`)))
	}), database.Close()); err != nil {
		t.Fatal(err)
	}
	a := Member{ID: 1, Name: "a"}
	for _, tt := range []struct {
		members []Member
		want    []string
	}{
		{[]Member{a, {ID: 255, Learner: true}}, nil},
		{[]Member{a, {ID: 255, Name: "b"}}, []string{"it has b as a learner"}},
		{[]Member{a, {ID: 2, Name: "c"}}, []string{"it lacks c", "it still has the removed member ff"}},
	} {
		if got, err := StaleMembers(linux.Disk, path, tt.members); err != nil || !slices.Equal(got, tt.want) {
			t.Errorf("with %+v: got %q, %v; want %q", tt.members, got, err, tt.want)
		}
	}
}
