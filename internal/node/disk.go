package node

import (
	"cmp"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// IsMember reports whether this machine belongs to a cluster. It reads only files.
func (s *Node) IsMember() bool {
	stored, _ := state.File.Load(s.machine.Disk)
	return plan.Facts{State: stored, Disk: plan.Disk{Kubeconfig: s.usedKubeconfig(stored)}}.Joined()
}

// HasUnfinishedWork reports whether the service must run even without a cloud-config.
func (s *Node) HasUnfinishedWork() bool {
	stored, _ := state.File.Load(s.machine.Disk)
	return stored.Intent != nil || stored.Reset != nil || stored.Restore != nil
}

// usedKubeconfig tells the kubelet's kubeconfig from one that the operator has laid ready, as an external CA requires.
func (s *Node) usedKubeconfig(stored state.State) machine.Answer {
	if found := s.machine.Disk.Exists(paths.KubeletKubeconfig); found != machine.Yes || stored.Member != nil {
		return found
	}
	return s.machine.Disk.AnyExists(paths.KubeletConfig, paths.KubeletFlags, paths.KubeletClientCert, staticpod.Path(paths.Manifests, part.APIServer))
}

func layoutIn(cluster domain.Document) nodefiles.Layout {
	layout := nodefiles.Layout{CertificatesDir: cmp.Or(cluster.Text("certificatesDir"), paths.PKI)}
	if cluster.Get("etcd", "external") == nil {
		layout.EtcdDir = cmp.Or(cluster.Text("etcd", "local", "dataDir"), paths.EtcdData)
	}
	return layout
}

// layoutOf believes our own record first, then the manifests, then the cloud-config.
func (s *Node) layoutOf(stored state.State, config domain.ClusterContext) nodefiles.Layout {
	switch {
	case stored.Reset != nil:
		return stored.Reset.Layout
	case stored.Restore != nil && stored.Restore.Stage != state.RestoreSetAside:
		return layoutIn(stored.Restore.Cluster)
	case stored.Intent != nil:
		return stored.Intent.Layout
	}
	layout := layoutIn(config.Kubeadm.Cluster)
	if pod, err := staticpod.Read(s.machine.Disk, paths.Manifests, part.APIServer); err == nil {
		layout.CertificatesDir = cmp.Or(pod.HostPath("k8s-certs"), layout.CertificatesDir)
	}
	if pod, err := staticpod.Read(s.machine.Disk, paths.Manifests, part.Etcd); err == nil {
		layout.EtcdDir = cmp.Or(pod.HostPath("etcd-data"), layout.EtcdDir)
	}
	return layout
}

func (s *Node) observeDisk(stored state.State, config domain.ClusterContext) plan.Disk {
	files := nodefiles.Files{Disk: s.machine.Disk, Layout: s.layoutOf(stored, config)}
	disk := plan.Disk{
		Kubeconfig:         s.usedKubeconfig(stored),
		KubeletCertificate: s.machine.Disk.Exists(paths.KubeletClientCert),
		EtcdData:           machine.No,
		EtcdPod:            machine.Known(s.ownEtcdURL() != ""),
		NodeName:           kubelet.NodeName(s.machine.Disk, paths.KubeletKubeconfig),
		CAHashes:           files.CAHashes(),
	}
	if files.Layout.EtcdDir != "" {
		disk.EtcdData = s.machine.Disk.Exists(files.EtcdData())
	}
	s.observeEtcdData(&disk, files)
	var manifests []string
	// Not etcd's: a worker may run one of the user's under that name.
	for _, component := range part.StaticPods[1:] {
		manifests = append(manifests, staticpod.Path(paths.Manifests, component))
		pod, err := staticpod.Read(s.machine.Disk, paths.Manifests, component)
		if err != nil {
			continue
		}
		disk.APIAddress = cmp.Or(disk.APIAddress, pod.Annotations[kube.APIAddressAnnotation])
		version := pod.Version()
		if !version.IsZero() && (disk.OldestManifest.IsZero() || version.Before(disk.OldestManifest)) {
			disk.OldestManifest = version
		}
		if disk.NewestManifest.Before(version) {
			disk.NewestManifest = version
		}
	}
	disk.ControlPlane = s.machine.Disk.AnyExists(manifests...)
	switch {
	case stored.Intent != nil:
		disk.Torn = files.Torn(append(files.Own(stored.Given), files.KubeletKeys()...))
	case stored.Change != nil:
		disk.Torn = files.Damaged()
	}
	return disk
}
