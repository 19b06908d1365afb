package etcd

import (
	"strconv"
	"time"
)

// RestoreTools are the programs of an etcd image that may restore a snapshot, best first.
// Images of 3.6 have etcdutl. Those of 3.5 may have only etcdctl, which takes the same flags there.
var RestoreTools = []string{"etcdutl", "etcdctl"}

// Restore makes the data of a new cluster with one member from a snapshot.
type Restore struct {
	Snapshot, DataDir string
	Name, PeerURL     string
	// Token must be new each time. It gives the cluster its own ID, so that the former members cannot disturb it.
	Token string
	// Age is how long ago the snapshot was taken.
	Age time.Duration
	// Database says that Snapshot is a member's own file, which has no checksum.
	Database bool
}

// Args are the arguments for one of RestoreTools.
func (r Restore) Args() []string {
	return []string{
		"snapshot", "restore", r.Snapshot, "--data-dir", r.DataDir,
		"--name", r.Name, "--initial-advertise-peer-urls", r.PeerURL,
		"--initial-cluster", r.Name + "=" + r.PeerURL, "--initial-cluster-token", r.Token,
		// Watchers hold revisions from after the snapshot. They list anew only if theirs has been compacted.
		"--bump-revision", strconv.FormatInt(r.bump(), 10), "--mark-compacted", "--skip-hash-check=" + strconv.FormatBool(r.Database),
	}
}

// bump grows with the snapshot's age, so that it also passes what an earlier restore of the same snapshot led to.
func (r Restore) bump() int64 {
	const least, writesPerSecond = 1_000_000_000, 10_000
	return least + writesPerSecond*int64(max(0, r.Age)/time.Second)
}
