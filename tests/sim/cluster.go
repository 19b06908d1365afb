package sim

import (
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/plan"
)

// nodeGrace is how long a Node stays Ready after its kubelet was last heard.
const nodeGrace = 40 * time.Second

// clusterID is the identity of etcd's data. Zero is none.
type clusterID int

// cluster is one etcd cluster and what Kubernetes keeps in it.
type cluster struct {
	id         clusterID
	members    []member
	lastMember int
	// served says that a kubelet has registered, so that users may have stored something.
	served bool
	// replaced says that the operator has given it up, and restored that its data is from a backup.
	replaced, restored bool

	ca                 int
	version            domain.Version
	live               settings.Shared
	record             plan.Record
	hasToken, uploaded bool
	lease              lease
	// nodes are by machine.
	nodes [mostMachines]node
}

type member struct {
	id, host int
	learner  bool
	// started says that it has had data. etcd refuses to start such a member empty.
	started bool
}

type lease struct {
	holder   string
	revision int
}

type node struct {
	listed, controlPlane, cordoned bool
	kubelet                        domain.Version
	heard                          time.Time
}

func (n node) ready(now time.Time) bool { return n.listed && now.Sub(n.heard) < nodeGrace }

func (c *cluster) clone() *cluster {
	copied := *c
	copied.members = slices.Clone(c.members)
	return &copied
}

func (w *world) cluster(id clusterID) *cluster {
	if id == 0 {
		return nil
	}
	return w.clusters[id-1]
}

// found makes a cluster of one member, with the content of c.
func (w *world) found(c cluster, m *machine) etcdData {
	c.id, c.members = clusterID(len(w.clusters)+1), nil
	w.clusters = append(w.clusters, &c)
	return etcdData{c.id, c.add(member{host: m.index, started: true})}
}

func (c *cluster) add(added member) (id int) {
	c.lastMember++
	added.id = c.lastMember
	c.members = append(c.members, added)
	return added.id
}

func (c *cluster) remove(id int) {
	c.members = slices.DeleteFunc(c.members, func(e member) bool { return e.id == id })
}

func (c *cluster) memberAt(m *machine) *member {
	for i := range c.members {
		if c.members[i].host == m.index {
			return &c.members[i]
		}
	}
	return nil
}

// holds reports whether a member's data is still on its machine.
func (w *world) holds(c *cluster, e member) bool {
	return w.machines[e.host].disk.etcd == etcdData{c.id, e.id}
}

func (w *world) runs(c *cluster, e member) bool {
	return w.holds(c, e) && w.machines[e.host].up(etcdPod)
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

func (w *world) quorumFrom(c *cluster, m *machine) bool {
	return c.majority(func(e member) bool { return m.reaches(w.machines[e.host]) && w.runs(c, e) })
}

func (w *world) quorum(c *cluster) bool {
	return slices.ContainsFunc(c.members, func(e member) bool { return w.quorumFrom(c, w.machines[e.host]) })
}

// endpoint is the cluster that m finds at control_plane_host, or nil.
func (m *machine) endpoint() *cluster {
	for _, other := range m.world.machines {
		if m.reaches(other) && other.serving() {
			return other.ownCluster()
		}
	}
	return nil
}

// apiFor is the cluster that admits the certificate in a file, or nil. A control plane tries its own API server first.
func (m *machine) apiFor(name fileName) *cluster {
	c := m.ownCluster()
	if !m.serving() {
		c = m.endpoint()
	}
	if c == nil || !m.valid(name) || m.disk.files[name].ca != c.ca {
		return nil
	}
	return c
}
