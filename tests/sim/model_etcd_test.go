package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/sim/disk"
)

const (
	peerFlag = "--initial-advertise-peer-urls=https://"
	// garbage is the content of a damaged file.
	garbage = "garbage, and more of it"

	etcdMember   = paths.EtcdData + "/member"
	etcdDatabase = "/snap/db"
	etcdLog      = "/wal/0000000000000000-0000000000000000.wal"
)

// etcdData is the content of a member's database, or of a snapshot. The zero value is none.
type etcdData struct {
	// Cluster and Snapshot count from one, in the world's lists.
	Cluster, Snapshot int
	Member            uint64
}

var etcdDataIn = parsed(func(content []byte) (data etcdData, err error) {
	err = json.NewDecoder(bytes.NewReader(content)).Decode(&data)
	return data, err
})

type member struct {
	id      uint64
	host    int
	learner bool
	// started says that it has had data. etcd refuses to start such a member empty.
	started bool
	// peer is the host:port under which it is listed. odd says that its data differs from the others'.
	peer string
	odd  bool
}

// writeEtcdData writes a database, and a log with four records.
func writeEtcdData(write func(string, []byte) *disk.File, dir string, data etcdData) {
	write(dir+etcdDatabase, must(json.Marshal(data)))
	write(dir+etcdLog, bytes.Repeat([]byte("\x08\x00\x00\x00\x00\x00\x00\x00a record"), 4))
}

// etcdData is what is on the host's disk.
func (h *host) etcdData() etcdData {
	if log := h.disk.Content(etcdMember + etcdLog); len(log) == 0 || string(log) == garbage {
		return etcdData{}
	}
	return etcdDataIn(h.disk.Content(etcdMember + etcdDatabase))
}

func (h *host) ownCluster() *cluster {
	if id := h.etcdData().Cluster; id != 0 {
		return h.world.clusters[id-1]
	}
	return nil
}

// servedCluster is the one that a running etcd has started with.
func (h *host) servedCluster() *cluster { return h.world.clusters[h.pods[etcdPod].data.Cluster-1] }

// startEtcd finds data to run on. Without a log, etcd founds or joins a cluster as its manifest says.
func (h *host) startEtcd(run *container) error {
	w := h.world
	switch {
	case !run.has(peerFlag + h.ip + ":2380"):
		return errors.New("bind: cannot assign requested address")
	case len(h.dying) > 0:
		last := h.dying[0]
		h.dying = h.dying[1:]
		return errors.New(last)
	case string(h.disk.Content(etcdMember+etcdLog)) == garbage:
		return errors.New(`{"level":"fatal","msg":"failed to read WAL, cannot be repaired","error":"walpb: crc mismatch"}`)
	case string(h.disk.Content(etcdMember+etcdDatabase)) == garbage:
		return errors.New(`{"level":"panic","msg":"failed to open database","error":"invalid database"}`)
	case h.disk.Has(etcdMember + etcdLog):
	case !run.has("--initial-cluster-state=existing"):
		w.log(h.name, "etcd starts a new cluster")
		writeEtcdData(h.disk.Put, etcdMember, w.found(newCluster(h, len(w.clusters)+1), h))
	default:
		for _, c := range w.clusters {
			if own := c.memberAt(h); own != nil && !own.started && w.quorumFrom(c, h) {
				own.started = true
				writeEtcdData(h.disk.Put, etcdMember, etcdData{Cluster: c.id, Member: own.id})
			}
		}
	}
	c := h.ownCluster()
	if run.data = h.etcdData(); c == nil {
		return errors.New("it has no data that it can use")
	} else if run.manifest.version.Minor < c.etcdVersion.Minor {
		return errors.New("its data is of a later version")
	}
	if c.etcdVersion.IsZero() {
		c.etcdVersion = run.manifest.version
	}
	return nil
}

// agreeOnVersion moves the cluster to a version once every member runs it.
func (w *world) agreeOnVersion(c *cluster) {
	var oldest domain.Version
	for i, e := range c.members {
		if !w.runs(c, e) {
			return
		}
		if version := w.hosts[e.host].pods[etcdPod].manifest.version; i == 0 || version.Before(oldest) {
			oldest = version
		}
	}
	if c.etcdVersion.Before(oldest) {
		c.etcdVersion = oldest
	}
}

// found makes c a cluster of one member.
func (w *world) found(c *cluster, h *host) etcdData {
	c.id, c.members = len(w.clusters)+1, nil
	w.clusters = append(w.clusters, c)
	return etcdData{Cluster: c.id, Member: c.add(member{host: h.index, started: true, peer: h.ip + ":2380"})}
}

func (c *cluster) add(added member) (id uint64) {
	c.lastMember++
	added.id = c.lastMember
	c.members = append(c.members, added)
	return added.id
}

func (c *cluster) memberAt(h *host) *member {
	if i := slices.IndexFunc(c.members, func(e member) bool { return e.host == h.index }); i >= 0 {
		return &c.members[i]
	}
	return nil
}

// holds reports whether a member's data is still on its host.
func (w *world) holds(c *cluster, e member) bool {
	return w.hosts[e.host].etcdData() == etcdData{Cluster: c.id, Member: e.id}
}

// runs also looks at the certificate, which etcd reads for each connection.
func (w *world) runs(c *cluster, e member) bool {
	h := w.hosts[e.host]
	if !h.up(etcdPod) || h.pods[etcdPod].data != (etcdData{Cluster: c.id, Member: e.id}) || !h.disk.Has(etcdMember) {
		return false
	}
	if now := time.Now(); now.Before(h.stalledUntil) || now.After(h.pods[etcdPod].expires) {
		return false
	}
	certificate := certificateIn(h.disk.Content(paths.PKI + "/etcd/server.crt"))
	return certificate == nil || c.etcdCA.admits(certificate) || c.preciousKey != "" && h.pods[etcdPod].admits(certificate)
}

// votes counts the voters, and those of them for which counts is true.
func (c *cluster) votes(counts func(member) bool) (counted, voters int) {
	for _, e := range c.members {
		if !e.learner {
			if voters++; counts(e) {
				counted++
			}
		}
	}
	return counted, voters
}

func (c *cluster) majority(counts func(member) bool) bool {
	counted, voters := c.votes(counts)
	return 2*counted > voters
}

// dials reports whether a host's connections to where a member is listed get there, and are taken.
func (h *host) dials(e member) bool {
	other := h.world.hosts[e.host]
	listed, _, _ := strings.Cut(e.peer, ":")
	reached := cmp.Or(h.redirects[e.peer], e.peer)
	return other == h || reached == other.ip+":2380" && (listed == other.ip || h.hasRoute(netip.MustParseAddr(listed)) && other.names("etcd/peer", listed) && h.names("etcd/peer", h.ip))
}

// quorumFrom needs one way between two members, since either may open the connection.
func (w *world) quorumFrom(c *cluster, h *host) bool {
	own := c.memberAt(h)
	return c.majority(func(e member) bool {
		other := w.hosts[e.host]
		return h.reaches(other) && w.runs(c, e) && (h.dials(e) || own != nil && other.dials(*own))
	})
}

func (w *world) quorum(c *cluster) bool {
	return slices.ContainsFunc(c.members, func(e member) bool { return w.quorumFrom(c, w.hosts[e.host]) })
}

// etcdHealthy reports whether this host's member can serve a read.
func (h *host) etcdHealthy() bool {
	if !h.up(etcdPod) {
		return false
	}
	c := h.servedCluster()
	own := c.memberAt(h)
	return own != nil && !own.learner && h.world.runs(c, *own) && h.world.quorumFrom(c, h)
}

// restoreSnapshot is etcdutl's work. It leaves the syncing to its caller.
func (h *host) restoreSnapshot(snapshot, dir string) error {
	var c *cluster
	switch saved := etcdDataIn(h.disk.Content(snapshot)); {
	case saved.Snapshot != 0:
		c = h.world.snapshots[saved.Snapshot-1].clone()
	case saved.Cluster != 0:
		c = h.world.clusters[saved.Cluster-1].clone()
	default:
		return errors.New("the snapshot is damaged")
	}
	c.served, c.replaced, c.restored = false, false, true
	writeEtcdData(h.disk.Write, dir+"/member", h.world.found(c, h))
	return nil
}

// Mappable makes a real database of the little that the model keeps in one.
func (f files) Mappable(path string) (*os.File, error) {
	var c cluster
	if _, err := inspect(f, "open", path, func(file *disk.File) bool {
		if data := etcdDataIn(file.Content()); data.Snapshot != 0 {
			c = *f.world.snapshots[data.Snapshot-1]
		} else if data.Cluster != 0 && !f.pods[etcdPod].running() {
			c = *f.world.clusters[data.Cluster-1]
		}
		return true
	}); err != nil || c.id == 0 {
		return nil, cmp.Or(err, errors.New("the database is in use or damaged"))
	}
	file := must(os.CreateTemp("", "sim-etcd"))
	defer func() { _ = os.Remove(file.Name()) }()
	database := must(bbolt.Open(file.Name(), 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true}))
	return file, errors.Join(database.Update(func(tx *bbolt.Tx) error {
		members := must(tx.CreateBucket([]byte("members")))
		for _, e := range c.members {
			must(0, members.Put(fmt.Append(nil, e.id), fmt.Appendf(nil, `{"id":%d,"isLearner":%t}`, e.id, e.learner)))
		}
		return must(tx.CreateBucket([]byte("cluster"))).Put([]byte("clusterVersion"), []byte(c.etcdVersion.String()[1:]))
	}), database.Close())
}
