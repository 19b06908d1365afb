package sim

import (
	"slices"
	"time"

	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// The twins of internal/node's restore.go and restore_finish.go.

// restoreFrom is the operator, who gives the command again until it has taken.
func (m *machine) restoreFrom(backup cluster) {
	if m.world.current() != nil {
		return
	}
	m.world.after(10*time.Second, func() { m.restoreFrom(backup) })
	if m.disk.state.Restore == nil {
		m.command("restore", func(s *step) { s.beginRestore(backup) })
	}
}

func (s *step) beginRestore(backup cluster) {
	s.do("unpack the backup", func() { s.disk.unpacked = s.world.found(backup, s.machine) })
	s.remember("the restore", func(stored *state.State) {
		*stored = state.State{Restore: &state.Restore{
			Stage: state.RestoreSetAside, Config: *s.desired.Cluster, Version: s.image, Cluster: backup.live.Cluster, Kubelet: backup.live.Kubelet,
		}}
	})
}

func (s *step) finishRestore() {
	restore := s.disk.state.Restore
	s.config = restore.Config
	from := restore.Stage
	if from == state.RestoreStart && slices.ContainsFunc(s.disk.files[:], func(f file) bool { return f.torn }) {
		from = state.RestoreInstall
	}
	order := []state.RestoreStage{state.RestoreSetAside, state.RestoreInstall, state.RestoreStart}
	work := []func(*state.Restore){s.setAsideForRestore, s.installRestore, s.startRestored}
	for i := slices.Index(order, from); i < len(order); i++ {
		if s.disk.state.Restore.Stage != order[i] {
			s.remember("the stage "+string(order[i]), func(stored *state.State) { stored.Restore.Stage = order[i] })
		}
		work[i](restore)
	}
	s.do("drop the unpacked backup", func() { s.disk.unpacked = etcdData{} })
}

func (s *step) stopPods() {
	s.do("stop the kubelet", s.stopKubelet)
	s.do("remove the pods", s.removePods)
}

func (s *step) setAsideForRestore(*state.Restore) {
	s.stopPods()
	s.do("set etcd's data aside", func() { s.disk.etcd = etcdData{} })
	s.setAside(s.disk.which(s.disk.has))
	s.do("drop the checkpoint", func() { s.disk.checkpoint = files{} })
}

func (s *step) installRestore(restore *state.Restore) {
	s.stopPods()
	for name := range fileCount {
		s.remove(name)
	}
	s.do("copy the keys", func() { s.disk.put(caKeys, file{present: true, ca: s.world.cluster(s.disk.unpacked.cluster).ca}) })
	if s.disk.etcd.cluster == 0 {
		s.do("install etcd's data", func() { s.disk.etcd = s.disk.unpacked })
	}
	shared := settings.Shared{Cluster: restore.Cluster, Kubelet: restore.Kubelet}
	s.kubeadm(func() { s.issueMissing(apiServerCert, etcdCert) })
	s.kubeadm(func() { s.issueMissing(adminConf, kubeletConf) })
	for _, name := range staticPods {
		s.kubeadm(func() { s.writeFrom(name, shared) })
	}
	s.kubeadm(func() { s.kubeletStart(shared) })
	s.do("stop the held kubelet", s.stopKubelet)
}

func (s *step) startRestored(restore *state.Restore) {
	s.facts.Disk = s.files().Disk
	s.ensureKubelet()
	s.await("the control plane", healthLimit, s.controlPlaneHealthy)
	s.exclusively(plan.HasQuorum, func() {
		for _, other := range s.world.machines {
			if c := s.read(); c != nil && c.nodes[other.index].controlPlane && c.memberAt(other) == nil {
				s.call("forget "+other.name, func(c *cluster) { c.nodes[other.index] = node{} })
			}
		}
	})
	s.await("the kubelet's certificate", healthLimit, func() bool { return s.disk.has(kubeletCert) })
	s.markControlPlane()
	if c := s.read(); c != nil {
		generation, applied := c.record.Settings.Generation, settings.Node{Cluster: restore.Cluster, Kubelet: restore.Kubelet}
		s.remember("membership", func(stored *state.State) {
			stored.Restore, stored.Member = nil, &state.Member{Cluster: &s.config, Generation: generation, Version: s.image, Applied: applied}
		})
	}
}
