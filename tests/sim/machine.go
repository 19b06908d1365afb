package sim

import (
	probed "kairos-kubeadm/internal/machine"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/plan"
)

const (
	mostMachines = 6
	// startup is how long a static pod takes to listen.
	startup  = 2 * time.Second
	validity = 365 * 24 * time.Hour
)

// machine is a host with its kubelet and static pods, which run whether or not the service does.
type machine struct {
	world *world
	index int
	name  string
	// controlPlane is the operator's intention, whatever the file says now.
	controlPlane bool
	image        domain.Version
	desired      domain.Desired
	configRead   time.Time
	disk         disk

	on, wiped bool
	// side is the part of a divided network that it is in.
	side int
	// Until flakyUntil, each of the probes in flaky fails half of the time.
	flaky      probe
	flakyUntil time.Time

	kubeletWanted bool
	// kubelet is the version that runs, or zero.
	kubelet domain.Version
	pods    [managerPod - etcdPod + 1]pod
	service *service
}

// pod is a container, and the manifest and certificate that it started with.
type pod struct {
	manifest, certificate file
	started               time.Time
}

func (m *machine) pod(name fileName) *pod { return &m.pods[name-etcdPod] }

func (m *machine) reaches(other *machine) bool { return other.on && m.side == other.side }

func (m *machine) ownCluster() *cluster { return m.world.cluster(m.disk.etcd.cluster) }

func (m *machine) valid(name fileName) bool {
	return m.disk.files[name].usable() && m.disk.files[name].expires.After(m.world.now)
}

// up reports whether a static pod listens.
func (m *machine) up(name fileName) bool {
	p := m.pod(name)
	if !p.manifest.present || p.manifest.setting == badSetting || m.world.now.Sub(p.started) < startup {
		return false
	}
	return name != etcdPod || m.valid(etcdCert)
}

// etcdHealthy reports whether this machine's member can serve a read.
func (m *machine) etcdHealthy() bool {
	c := m.ownCluster()
	if c == nil {
		return false
	}
	own := c.memberAt(m)
	return own != nil && !own.learner && m.world.runs(c, *own) && m.world.quorumFrom(c, m)
}

// serving reports whether the API server is ready. It talks only to its own etcd.
func (m *machine) serving() bool {
	return m.up(apiServerPod) && m.pod(apiServerPod).certificate.expires.After(m.world.now) && m.etcdHealthy()
}

func (m *machine) healthy(name fileName) bool {
	switch name {
	case etcdPod:
		return m.etcdHealthy()
	case apiServerPod:
		return m.serving()
	}
	return m.up(name)
}

func (m *machine) controlPlaneHealthy() bool { return m.serving() && m.up(managerPod) }

func (m *machine) kubeletRuns() bool { return !m.kubelet.IsZero() }

func (m *machine) boot() {
	if m.on {
		return
	}
	m.world.log(m.name, "boots "+m.image.String())
	m.on, m.kubeletWanted, m.configRead = true, m.files().Joined(), m.world.now
	m.startService()
}

func (m *machine) stopKubelet() { m.kubeletWanted, m.kubelet = false, domain.Version{} }

func (m *machine) restartKubelet() { m.kubeletWanted, m.kubelet = true, domain.Version{} }

func (m *machine) removePods() { clear(m.pods[:]) }

func (m *machine) tick() {
	if m.on && m.kubeletWanted && !m.kubeletRuns() {
		m.launchKubelet()
	}
	if m.kubeletRuns() {
		m.syncPods()
		m.reportNode()
	}
	if m.service != nil {
		m.service.tick()
	}
}

// launchKubelet is node.Launch, and the kubelet's own demands.
func (m *machine) launchKubelet() {
	facts, d := m.files(), &m.disk
	hasCredentials := d.files[kubeletConf].usable() && (m.valid(kubeletCert) || !d.has(kubeletCert) && m.valid(kubeletConf))
	if facts.State.Restore.HoldsKubelet() || facts.EtcdDataLost() || !d.files[kubeletConfig].usable() || !hasCredentials && !d.files[bootstrapConf].usable() {
		return
	}
	m.kubelet = m.image
	if member := facts.State.Member; facts.Joined() && member != nil && slices.Contains(d.kept, member.Version) {
		m.kubelet = member.Version
	} else if intent := facts.State.Intent; intent != nil && slices.Contains(d.kept, intent.Version) {
		m.kubelet = intent.Version
	}
}

// syncPods makes the pods follow their manifests.
func (m *machine) syncPods() {
	for _, name := range staticPods {
		manifest, p := m.disk.files[name], m.pod(name)
		switch {
		case !manifest.usable():
			*p = pod{}
		case manifest != p.manifest:
			*p = pod{}
			if name == etcdPod && m.startEtcd(manifest) || name != etcdPod && m.valid(apiServerCert) && m.disk.files[caKeys].usable() {
				*p = pod{manifest, m.disk.files[apiServerCert], m.world.now}
			}
		}
	}
}

// startEtcd reports whether etcd has data to run on. Without any, it founds or joins a cluster as its manifest says.
func (m *machine) startEtcd(manifest file) bool {
	w, d := m.world, &m.disk
	if d.etcd.cluster != 0 {
		return true
	}
	if !m.valid(etcdCert) {
		return false
	}
	c := w.cluster(manifest.joins)
	if c == nil {
		w.log(m.name, "etcd starts a new cluster")
		d.etcd = w.found(cluster{ca: d.files[etcdCert].ca}, m)
		return true
	}
	own := c.memberAt(m)
	if own == nil || own.started || !w.quorumFrom(c, m) {
		return false
	}
	own.started, d.etcd = true, etcdData{c.id, own.id}
	return true
}

// reportNode is the kubelet's talk with the cluster: it gets its certificate, registers and stays Ready.
func (m *machine) reportNode() {
	d, now := &m.disk, m.world.now
	c := m.apiFor(kubeletCert)
	if c == nil {
		if m.valid(kubeletCert) {
			return
		}
		if c = m.apiFor(kubeletConf); c == nil && d.files[bootstrapConf].usable() {
			if c = m.endpoint(); c != nil && !c.hasToken {
				return
			}
		}
	}
	if c == nil {
		return
	}
	if d.files[kubeletCert].expires.Sub(now) < validity/5 || !d.files[kubeletConf].usable() {
		d.put(kubeletCert, file{present: true, ca: c.ca, expires: now.Add(validity)})
		d.put(kubeletConf, file{present: true})
	}
	own := &c.nodes[m.index]
	c.served, own.listed, own.heard, own.kubelet = true, true, now, m.kubelet
}

// files are the facts that need only the disk.
func (m *machine) files() plan.Facts {
	d := &m.disk
	used := d.state.Member != nil || d.has(kubeletConfig) || d.has(kubeletCert) || d.has(apiServerPod)
	return plan.Facts{Version: m.image, Hostname: m.name, Now: m.world.now, State: d.state, Disk: plan.Disk{
		Kubeconfig:         probed.Known(d.has(kubeletConf) && used),
		ControlPlane:       probed.Known(d.has(apiServerPod) || d.has(managerPod)),
		EtcdData:           probed.Known(d.etcd.cluster != 0),
		EtcdPod:            probed.Known(d.files[etcdPod].usable()),
		KubeletCertificate: probed.Known(d.has(kubeletCert)),
	}}
}
