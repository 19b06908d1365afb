package etcd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

// view reads a database's bucket, which may be nil. It fails if etcd holds the file for as long as wait.
func view(disk machine.Disk, path, bucket string, wait time.Duration, read func(*bbolt.Bucket) error) error {
	database, err := bbolt.Open(path, 0o400, &bbolt.Options{ReadOnly: true, Timeout: wait, OpenFile: func(path string, _ int, _ fs.FileMode) (*os.File, error) {
		return disk.Mappable(path)
	}})
	if err != nil {
		return err
	}
	defer func() { _ = database.Close() }()
	return database.View(func(tx *bbolt.Tx) error { return read(tx.Bucket([]byte(bucket))) })
}

// DataVersion is the version of the cluster that a database belongs to. An etcd of an earlier minor version refuses it.
// It fails if etcd holds the file for as long as wait.
func DataVersion(disk machine.Disk, database string, wait time.Duration) (version domain.Version, err error) {
	err = view(disk, database, "cluster", wait, func(bucket *bbolt.Bucket) (err error) {
		if bucket == nil {
			return errors.New("the database names no version")
		}
		version, err = domain.ParseVersion(string(bucket.Get([]byte("clusterVersion"))))
		return err
	})
	return version, err
}

// StaleMembers describes where a snapshot's list of members differs from the one that the cluster goes by.
// etcd 3.5 goes by its v2 store and 3.6 by the database, so 3.6 would wait for votes that never come.
func StaleMembers(disk machine.Disk, snapshot string, members []Member) (differences []string, err error) {
	isLearner := map[uint64]bool{}
	if err := view(disk, snapshot, "members", timeout, func(bucket *bbolt.Bucket) error {
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(_, value []byte) error {
			var stored struct {
				ID        uint64
				IsLearner bool
			}
			err := json.Unmarshal(value, &stored)
			isLearner[stored.ID] = stored.IsLearner
			return err
		})
	}); err != nil {
		return nil, err
	}
	for _, member := range members {
		if learner, stored := isLearner[member.ID]; !stored {
			differences = append(differences, "it lacks "+member.Name)
		} else if learner && !member.Learner {
			differences = append(differences, "it has "+member.Name+" as a learner")
		}
		delete(isLearner, member.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(isLearner)) {
		differences = append(differences, fmt.Sprintf("it still has the removed member %x", id))
	}
	return differences, nil
}
