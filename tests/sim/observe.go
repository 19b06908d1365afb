package sim

import (
	"cmp"
	"context"
	probed "kairos-kubeadm/internal/machine"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/plan"
)

// Observe gathers facts as node.Facts does.
func (n *service) Observe(context.Context) (domain.Desired, plan.Facts) {
	s := &step{service: n, facts: n.files()}
	f := &s.facts
	s.observeDisk()
	if config := plan.Effective(n.desired, *f); config != nil {
		s.config = *config
	}
	f.Runtime.Wanted = probed.Yes
	switch {
	case f.Joined():
		s.observeCertificates()
		if f.Kubelet.Wanted = probed.Known(n.kubeletWanted); !n.kubeletRuns() {
			f.Kubelet.Error = "it does not run"
		}
		if f.State.Member != nil {
			s.observeMember()
		}
	case n.desired.Cluster != nil && (f.State.Intent == nil || f.State.Intent.Cluster.Role == domain.RoleInit):
		s.observeEntry()
	}
	return n.desired, *f
}

func (s *step) observeDisk() {
	d, found := &s.disk, &s.facts.Disk
	for _, answer := range []*probed.Answer{&found.Kubeconfig, &found.ControlPlane, &found.EtcdData, &found.KubeletCertificate} {
		if s.fails(diskProbes) {
			*answer = probed.Unknown
		}
	}
	for _, name := range staticPods[1:] {
		if version := d.files[name].version; !version.IsZero() {
			if found.OldestManifest.IsZero() || version.Before(found.OldestManifest) {
				found.OldestManifest = version
			}
			if found.NewestManifest.Before(version) {
				found.NewestManifest = version
			}
		}
	}
	switch {
	case d.state.Intent != nil:
		found.Torn = texts(d.which(func(name fileName) bool { return d.files[name].torn }))
	case d.state.Change != nil:
		found.Torn = texts(slices.DeleteFunc(d.changed(), func(name fileName) bool { return d.files[name].usable() }))
	}
}

func (s *step) observeCertificates() {
	d, found := &s.disk, &s.facts.Certificates
	found.Validity, found.Kubelet.Expires = validity, cmp.Or(d.files[kubeletCert].expires, d.files[kubeletConf].expires)
	for _, name := range leaves {
		if d.files[name].usable() && s.facts.Disk.ControlPlane == probed.Yes {
			found.Leaves = append(found.Leaves, api.Certificate{Name: name.String(), Expires: d.files[name].expires})
		}
	}
	if d.files[bootstrapConf].usable() {
		found.BootstrapToken = s.config.Token.ID()
	}
}

func (s *step) observeMember() {
	m, version, controlPlane := &s.facts.Member, s.disk.state.Member.Version, s.facts.Disk.ControlPlane == probed.Yes
	m.KubeletKept, m.MarkersCurrent = slices.Equal(s.disk.kept, []domain.Version{version}), s.disk.markers == version
	if controlPlane && !s.controlPlaneHealthy() {
		m.ControlPlaneError = "A static pod is not ready"
	}
	c := s.api()
	if c == nil {
		m.APIError = errUnreachable.Error()
		return
	}
	m.Cordoned = c.nodes[s.index].cordoned
	if !controlPlane {
		m.Live.Kubelet = c.live.Kubelet
		if version.Before(s.image) || s.disk.state.Change != nil {
			m.Record = c.record
		}
		return
	}
	m.Live, m.Record, m.Version, m.APIServers = c.live, c.record, c.version, s.apiServers(c)
	m.JoinSecrets = plan.JoinSecrets{Token: c.hasToken, Uploaded: c.uploaded, Opens: c.uploaded}
	for i, n := range c.nodes {
		if c.record.Addons.Before(c.record.OldestAPIServer) && n.ready(s.world.now) && n.kubelet.Before(c.record.OldestAPIServer) {
			m.NodesBehind = append(m.NodesBehind, s.world.machines[i].name)
		}
	}
}

// readyVersion is that of another machine's API server, or zero.
func (s *step) readyVersion(other *machine) domain.Version {
	if !s.reaches(other) || !other.serving() || s.fails(networkProbes) {
		return domain.Version{}
	}
	return other.pod(apiServerPod).manifest.version
}

func (s *step) apiServers(c *cluster) (servers []plan.APIServer) {
	for i, other := range s.world.machines {
		if c.nodes[i].controlPlane {
			servers = append(servers, plan.APIServer{Node: other.name, Version: s.readyVersion(other)})
		}
	}
	return servers
}

// knock is discovery.Probe. c is the cluster that answers, if one does.
func (s *step) knock(c *cluster, silence discovery.Door) discovery.Door {
	switch {
	case s.fails(networkProbes):
		return discovery.DoorUnknown
	case c == nil:
		return silence
	case !c.hasToken:
		return discovery.DoorBusy
	}
	return discovery.DoorOurs
}

func (s *step) askPeers() (doors []plan.PeerDoor) {
	for _, other := range s.world.machines {
		if other == s.machine || !other.controlPlane || len(s.config.Peers) == 0 {
			continue
		}
		var c *cluster
		silence := discovery.DoorSilent
		if s.reaches(other) && other.serving() {
			c = other.ownCluster()
		} else if s.reaches(other) && (other.kubeletRuns() || other.up(apiServerPod)) {
			silence = discovery.DoorBusy
		}
		doors = append(doors, plan.PeerDoor{Address: other.name, Door: s.knock(c, silence)})
	}
	return doors
}

func (s *step) observeEntry() {
	s.noteSignOfLife()
	c, entry := s.endpoint(), &s.facts.Entry
	entry.Door = s.knock(c, discovery.DoorSilent)
	if s.config.Role.IsControlPlane() && (entry.Door == discovery.DoorSilent || entry.Door != discovery.DoorOurs && s.facts.State.Intent != nil) {
		entry.Peers = s.askPeers()
	}
	if entry.Door != discovery.DoorSilent || slices.ContainsFunc(entry.Peers, func(peer plan.PeerDoor) bool { return peer.Door != discovery.DoorSilent }) {
		s.silentSince = time.Time{}
	} else {
		s.silentSince = cmp.Or(s.silentSince, s.world.now)
		entry.SilentFor = s.world.now.Sub(s.silentSince)
	}
	if s.sawOurCluster && entry.Door == discovery.DoorSilent {
		entry.Peers = append(entry.Peers, plan.PeerDoor{Address: "the endpoint", Door: discovery.DoorBusy})
	}
	if entry.Door != discovery.DoorOurs {
		return
	}
	s.sawOurCluster = true
	entry.Namesake, entry.Version, entry.OldestAPIServer = s.namesake(c), c.version, cmp.Or(c.record.OldestAPIServer, c.version)
	if s.config.Role.IsControlPlane() && !c.uploaded {
		entry.Missing = "no control plane has uploaded the certificates yet"
	}
}

// namesake is observeMachine. A machine keeps its address, so a Node of its name is its former self.
func (s *step) namesake(c *cluster) plan.Machine {
	own := c.nodes[s.index]
	return plan.Machine{Name: s.name, Listed: own.listed, Here: own.listed, Ready: own.ready(s.world.now)}
}
