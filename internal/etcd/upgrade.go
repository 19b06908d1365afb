package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"

	"kairos-kubeadm/domain"
)

// Version is that of the program behind the first URL, which needs no quorum to tell.
func (c *Cluster) Version(ctx context.Context) (version domain.Version, err error) {
	err = c.at(ctx, c.urls[0], timeout, func(ctx context.Context, client *clientv3.Client) error {
		status, err := client.Status(ctx, c.urls[0])
		if err == nil {
			version, err = domain.ParseVersion(status.Version)
		}
		return err
	})
	return version, err
}

// StaleMembers describes where a snapshot's list of members differs from the one that the cluster goes by.
// etcd 3.5 goes by its v2 store and 3.6 by the database, so 3.6 would wait for votes that never come.
func StaleMembers(snapshot string, members []Member) (differences []string, err error) {
	database, err := bbolt.Open(snapshot, 0o400, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = database.Close() }()
	isLearner := map[uint64]bool{}
	if err := database.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte("members"))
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
