package sim

import (
	"errors"
	probed "kairos-kubeadm/internal/machine"
	"slices"
	"time"

	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
)

// The phases of kubeadm, in its own order.

// kubeadm is one run of it. kubeadm.Runner syncs what it wrote before returning.
func (s *step) kubeadm(run func()) {
	run()
	clear(s.disk.unsynced[:])
}

func (s *step) issue(name fileName) {
	if !s.disk.files[caKeys].usable() {
		s.fail(errors.New("kubeadm cannot load the CA"))
	}
	s.write(name, file{ca: s.disk.files[caKeys].ca, expires: s.world.now.Add(validity)})
}

// issueMissing keeps the certificates that it finds, and refuses those that it cannot use.
func (s *step) issueMissing(names ...fileName) {
	for _, name := range names {
		if found := s.disk.files[name]; !found.present {
			s.issue(name)
		} else if found.torn || found.ca != 0 && found.ca != s.disk.files[caKeys].ca {
			s.fail(errors.New("kubeadm cannot use the existing " + name.String()))
		}
	}
}

// writeFrom makes a manifest, or the kubelet's configuration, for the image's version.
func (s *step) writeFrom(name fileName, shared settings.Shared) {
	s.write(name, file{version: s.image, setting: settingFor(name, shared), joins: s.disk.files[name].joins})
}

func (s *step) refuseExisting(names ...fileName) {
	if slices.ContainsFunc(names, s.disk.has) || s.controlPlane && s.disk.etcd.cluster != 0 {
		s.fail(errors.New("kubeadm's preflight finds the files of an earlier run"))
	}
}

func (s *step) kubeletStart(shared settings.Shared) {
	s.do("stop the kubelet", s.stopKubelet)
	s.writeFrom(kubeletConfig, shared)
	s.do("start the kubelet", s.restartKubelet)
}

func (s *step) markControlPlane() {
	s.await("the Node", time.Minute, func() bool { c := s.api(); return c != nil && c.nodes[s.index].listed })
	s.insist("mark the control plane", func(c *cluster) { c.nodes[s.index].controlPlane = true })
}

func (s *step) kubeadmInit(preflight bool) {
	shared, err := storedSettings(s.config, s.image)
	if s.fail(err); preflight {
		s.refuseExisting(staticPods...)
	}
	if !s.disk.has(caKeys) {
		s.write(caKeys, file{ca: 1 + s.world.random.IntN(1<<30)})
	}
	s.issueMissing(apiServerCert, etcdCert, adminConf, kubeletConf)
	for _, name := range staticPods {
		s.writeFrom(name, shared)
	}
	s.kubeletStart(shared)
	s.await("the control plane", healthLimit, s.controlPlaneHealthy)
	s.insist("upload the settings", func(c *cluster) { c.live, c.version = shared, s.image })
	s.markControlPlane()
	s.insist("create the token", func(c *cluster) { c.hasToken = true })
}

func (s *step) kubeadmJoin(preflight, bootstrap bool) {
	c := s.read()
	if c == nil {
		return
	}
	shared, controlPlane := c.live, s.config.Role.IsControlPlane()
	if preflight {
		s.refuseExisting(kubeletConf, bootstrapConf)
	}
	s.write(caKeys, file{ca: c.ca})
	if controlPlane {
		s.issueMissing(apiServerCert, etcdCert, adminConf)
		for _, name := range staticPods[1:] {
			s.write(name, file{version: c.version, setting: settingFor(name, shared)})
		}
	}
	if bootstrap {
		s.write(bootstrapConf, file{})
		s.kubeletStart(shared)
		s.await("the kubelet's certificate", healthLimit, func() bool { return s.valid(kubeletCert) })
		s.remove(bootstrapConf)
	}
	if controlPlane {
		s.joinEtcd(c, shared)
		s.markControlPlane()
		s.await("the control plane", healthLimit, s.controlPlaneHealthy)
	}
}

func (s *step) joinEtcd(c *cluster, shared settings.Shared) {
	s.insist("add an etcd learner", func(c *cluster) {
		switch {
		case c.memberAt(s.machine) != nil:
		case slices.ContainsFunc(c.members, func(e member) bool { return e.learner }):
			s.fail(errors.New("etcd admits one learner at a time"))
		default:
			c.add(member{host: s.index, learner: true})
		}
	})
	s.write(etcdPod, file{version: c.version, setting: settingFor(etcdPod, shared), joins: c.id})
	inSync := func() bool { own := c.memberAt(s.machine); return own != nil && s.world.runs(c, *own) }
	s.await("the learner", 2*time.Minute, inSync)
	s.insist("promote the learner", func(c *cluster) {
		if inSync() {
			c.memberAt(s.machine).learner = false
		} else {
			s.fail(errors.New("the learner is not in sync"))
		}
	})
}

// kubeadmUpgrade is `upgrade apply` if first, else `upgrade node`.
func (s *step) kubeadmUpgrade(first bool) {
	c := s.read()
	if c == nil {
		return
	}
	if s.facts.Disk.ControlPlane == probed.Yes {
		s.upgradeStaticPods(c.live)
	}
	if first {
		s.insist("upload the version", func(c *cluster) { c.version = s.image })
	}
	s.writeFrom(kubeletConfig, c.live)
}

// upgradeStaticPods puts the old manifests back if a component stays down, unless kubeadm is interrupted.
func (s *step) upgradeStaticPods(shared settings.Shared) {
	before := s.disk.files
	for i, name := range staticPods {
		if before[name].version == s.image && before[name].setting == settingFor(name, shared) {
			continue
		}
		s.issue(leaves[i])
		s.writeFrom(name, shared)
		s.await(name.String(), 5*time.Minute, func() bool { return s.kubeletRuns() && s.healthy(name) })
	}
	if s.err == nil || errors.Is(s.err, kube.ErrLeaseLost) {
		return
	}
	err := s.takeError()
	for _, name := range staticPods {
		if s.disk.files[name] != before[name] {
			s.write(name, before[name])
		}
	}
	s.fail(err)
}
