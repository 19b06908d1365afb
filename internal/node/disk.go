package node

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// IsMember reports whether this machine belongs to a cluster. It reads only files.
func IsMember() bool {
	stored, _ := state.Load(paths.State)
	return plan.Facts{State: stored, Disk: plan.Disk{Kubeconfig: usedKubeconfig(stored)}}.Joined()
}

// HasUnfinishedWork reports whether the service must run even without a cloud-config.
func HasUnfinishedWork() bool {
	stored, _ := state.Load(paths.State)
	return stored.Intent != nil || stored.Reset != nil || stored.Restore != nil
}

// usedKubeconfig tells the kubelet's kubeconfig from one that the operator has laid ready, as an external CA requires.
func usedKubeconfig(stored state.State) plan.Answer {
	if found := exists(paths.KubeletKubeconfig); found != plan.Yes || stored.Member != nil {
		return found
	}
	return anyExists(paths.KubeletConfig, paths.KubeletFlags, paths.KubeletClientCert, staticpod.Path(paths.Manifests, part.APIServer))
}

// exists is No only if the file is known to be absent.
func exists(path string) plan.Answer {
	_, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return plan.Unknown
	}
	return plan.Known(err == nil)
}

// anyExists is Yes if one of the files is there, else Unknown if one may be.
func anyExists(files ...string) plan.Answer {
	answer := plan.No
	for _, file := range files {
		switch exists(file) {
		case plan.Yes:
			return plan.Yes
		case plan.Unknown:
			answer = plan.Unknown
		case plan.No:
		}
	}
	return answer
}

func layoutIn(cluster domain.Document) state.Layout {
	layout := state.Layout{CertificatesDir: cmp.Or(cluster.Text("certificatesDir"), paths.PKI)}
	if cluster.Get("etcd", "external") == nil {
		layout.EtcdDir = cmp.Or(cluster.Text("etcd", "local", "dataDir"), paths.EtcdData)
	}
	return layout
}

// layoutOf believes our own record first, then the manifests, then the cloud-config.
func layoutOf(stored state.State, config domain.ClusterContext) state.Layout {
	switch {
	case stored.Reset != nil:
		return stored.Reset.Layout
	case stored.Restore != nil && stored.Restore.Stage != state.RestoreSetAside:
		return layoutIn(stored.Restore.Cluster)
	case stored.Intent != nil:
		return stored.Intent.Layout
	}
	layout := layoutIn(config.Kubeadm.Cluster)
	if pod, err := staticpod.Read(paths.Manifests, part.APIServer); err == nil {
		layout.CertificatesDir = cmp.Or(pod.HostPath("k8s-certs"), layout.CertificatesDir)
	}
	if pod, err := staticpod.Read(paths.Manifests, part.Etcd); err == nil {
		layout.EtcdDir = cmp.Or(pod.HostPath("etcd-data"), layout.EtcdDir)
	}
	return layout
}

func observeDisk(stored state.State, config domain.ClusterContext) plan.Disk {
	files := nodefiles.Files{Layout: layoutOf(stored, config)}
	disk := plan.Disk{
		Kubeconfig:         usedKubeconfig(stored),
		KubeletCertificate: exists(paths.KubeletClientCert),
		EtcdData:           plan.No,
		EtcdPod:            plan.Known(ownEtcdURL() != ""),
		NodeName:           kubelet.NodeName(paths.KubeletKubeconfig),
		CAHashes:           files.CAHashes(),
	}
	if files.Layout.EtcdDir != "" {
		disk.EtcdData = exists(files.EtcdData())
	}
	observeEtcdData(&disk, files)
	var manifests []string
	// Not etcd's: a worker may run one of the user's under that name.
	for _, component := range part.StaticPods[1:] {
		manifests = append(manifests, staticpod.Path(paths.Manifests, component))
		pod, err := staticpod.Read(paths.Manifests, component)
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
	disk.ControlPlane = anyExists(manifests...)
	switch {
	case stored.Intent != nil:
		disk.Torn = files.Torn(append(files.Own(stored.Given), files.KubeletKeys()...))
	case stored.Change != nil:
		disk.Torn = files.Damaged()
	}
	return disk
}
