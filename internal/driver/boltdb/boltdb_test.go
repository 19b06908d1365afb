package boltdb

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"kairos-kubeadm/internal/machine/linux"
)

func TestCheck(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	database, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	if damage, err := Check(linux.Disk, path); damage != "" || err == nil {
		t.Errorf("one that is in use: %q, %v", damage, err)
	}
	err = errors.Join(database.Update(func(tx *bbolt.Tx) error { _, err := tx.CreateBucket([]byte("a")); return err }), database.Close())
	sound, errRead := os.ReadFile(path)
	if err != nil || errRead != nil {
		t.Fatal(err, errRead)
	}
	for name, content := range map[string][]byte{"sound": sound, "empty": nil, "zeros": make([]byte, len(sound)), "cut short": sound[:100]} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		damage, err := Check(linux.Disk, path)
		if after, _ := os.ReadFile(path); err != nil || (damage == "") != (name == "sound") || !bytes.Equal(after, content) {
			t.Errorf("%s: %q, %v", name, damage, err)
		}
	}
	if damage, err := Check(linux.Disk, filepath.Dir(path)); damage != "" || err == nil {
		t.Errorf("one that cannot be read: %q, %v", damage, err)
	}
	if damage, err := Check(linux.Disk, path+".gone"); damage != "" || err == nil {
		t.Errorf("one that is gone: %q, %v", damage, err)
	}
}

func TestADeletedDatabaseIsFoundWhileItIsOpen(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	path, copied := filepath.Join(dir, "db"), filepath.Join(dir, "copy")
	database, errOpen := bbolt.Open(path, 0o600, nil)
	if err != nil || errOpen != nil {
		t.Fatal(err, errOpen)
	}
	if err := errors.Join(database.Update(func(tx *bbolt.Tx) error {
		_, errEmpty := tx.CreateBucket([]byte("empty"))
		bucket, err := tx.CreateBucket([]byte("filled"))
		return errors.Join(errEmpty, err, bucket.Put([]byte("a"), []byte("b")))
	}), os.Remove(path), linux.Disk.Copy(HeldOpen(linux.Disk, path), copied), database.Close()); err != nil {
		t.Fatal(err)
	}
	for bucket, want := range map[string]string{"filled": "", "empty": "it holds no data", "none": "it holds no data"} {
		if damage, err := Check(linux.Disk, copied, bucket); damage != want || err != nil {
			t.Errorf("%s: %q, %v", bucket, damage, err)
		}
	}
	if held := HeldOpen(linux.Disk, path); held != "" {
		t.Errorf("once it is closed, got %s", held)
	}
}
