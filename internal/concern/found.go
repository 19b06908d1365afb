package concern

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"path/filepath"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Found is what a node's files say. It is the only evidence of membership.
type Found struct {
	// Kubeconfig is the kubelet's, which a node gets by joining.
	Kubeconfig machine.Answer
	// ControlPlane is any of kubeadm's static pod manifests.
	ControlPlane machine.Answer
	EtcdData     machine.Answer
	// EtcdDir is where that belongs.
	EtcdDir string
	// EtcdMissing is a part of that data which is gone. EtcdDisowned says that it has turned out to be another cluster's.
	EtcdMissing  string
	EtcdDisowned bool
	// EtcdUnborn says that etcd was stopped before its first entry, and cannot go on from there.
	EtcdUnborn bool
	// EtcdPod is the manifest of the cluster's own etcd.
	EtcdPod machine.Answer
	// EtcdPeerURL is where that manifest has the others reach it. EtcdLogApart says that its log is not among its data.
	EtcdPeerURL  string
	EtcdLogApart bool
	// EtcdVersion is the tag in that manifest, or zero.
	EtcdVersion domain.Version
	// KubeletCertificate is one that the cluster has issued. A founder's kubelet copies kubeadm's as soon as it starts.
	KubeletCertificate machine.Answer
	// NodeName is the name in the kubelet's certificate, if that could be read.
	NodeName string
	// CAHashes are those of the cluster's CA, if the node has it.
	CAHashes []string
	// APIAddress is the host:port that this node's API server advertises.
	APIAddress string
	// APIAddressGone says that the machine does not have that address.
	APIAddressGone bool
	// OldestManifest and NewestManifest differ during an upgrade. They are zero if no image names a version.
	OldestManifest, NewestManifest domain.Version
	// Torn are files that an unfinished init, join or upgrade has left unusable.
	Torn []string
}

// LayoutIn is the one that a ClusterConfiguration names.
func LayoutIn(cluster domain.Document) nodefiles.Layout {
	layout := nodefiles.Layout{CertificatesDir: cmp.Or(cluster.Text("certificatesDir"), paths.PKI)}
	if cluster.Get("etcd", "external") == nil {
		layout.EtcdDir = cmp.Or(cluster.Text("etcd", "local", "dataDir"), paths.EtcdData)
	}
	return layout
}

// layout believes our own record first, then the manifests, then the cloud-config.
func (n *Node) layout() nodefiles.Layout {
	switch stored := n.State; {
	case stored.Reset != nil:
		return stored.Reset.Layout
	case stored.Restore != nil && stored.Restore.Stage != state.RestoreSetAside:
		return LayoutIn(stored.Restore.Cluster)
	case stored.Intent != nil:
		return stored.Intent.Layout
	}
	layout := LayoutIn(n.Config.Kubeadm.Cluster)
	if pod, err := n.Manifest(part.APIServer); err == nil {
		layout.CertificatesDir = cmp.Or(pod.HostPath("k8s-certs"), layout.CertificatesDir)
	}
	if pod, err := n.Manifest(part.Etcd); err == nil {
		layout.EtcdDir = cmp.Or(pod.HostPath("etcd-data"), layout.EtcdDir)
	}
	return layout
}

// usedKubeconfig tells the kubelet's kubeconfig from one that the operator has laid ready, as an external CA requires.
func (n *Node) usedKubeconfig() machine.Answer {
	if found := n.Disk.Exists(paths.KubeletKubeconfig); found != machine.Yes || n.State.Member != nil {
		return found
	}
	return n.Disk.AnyExists(paths.KubeletConfig, paths.KubeletFlags, paths.KubeletClientCert, staticpod.Path(paths.Manifests, part.APIServer))
}

// LookAtFiles sets Found.
func (n *Node) LookAtFiles() {
	files, stored := n.Files(), n.State
	disk := Found{
		Kubeconfig:         n.usedKubeconfig(),
		KubeletCertificate: n.Disk.Exists(paths.KubeletClientCert),
		EtcdData:           machine.No,
		EtcdDir:            files.Layout.EtcdDir,
		NodeName:           kubelet.NodeName(n.Disk, paths.KubeletKubeconfig),
		CAHashes:           files.CAHashes(),
	}
	if files.Layout.EtcdDir != "" {
		disk.EtcdData = n.Disk.Exists(files.EtcdData())
	}
	n.observeEtcdData(&disk, files)
	var manifests []string
	// Not etcd's: a worker may run one of the user's under that name.
	for _, component := range part.StaticPods[1:] {
		manifests = append(manifests, staticpod.Path(paths.Manifests, component))
		pod, err := n.Manifest(component)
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
	if host, _, err := net.SplitHostPort(disk.APIAddress); err == nil {
		disk.APIAddressGone = !n.HasAddress(host)
	}
	disk.ControlPlane = n.Disk.AnyExists(manifests...)
	switch {
	case stored.Intent != nil:
		disk.Torn = files.Torn(append(files.Own(stored.Given), files.KubeletKeys()...))
	case stored.Change != nil:
		disk.Torn = files.Damaged()
	}
	n.Found = disk
}

// observeEtcdData looks into the data of a node that has an etcd manifest.
func (n *Node) observeEtcdData(disk *Found, files nodefiles.Files) {
	pod, err := n.Manifest(part.Etcd)
	if _, unread := errors.AsType[*fs.PathError](err); !unread || errors.Is(err, fs.ErrNotExist) {
		disk.EtcdPod = machine.Known(pod.Annotations[kube.EtcdURLAnnotation] != "")
	}
	if err != nil {
		return
	}
	log := pod.EtcdLog(files.EtcdData())
	disk.EtcdPeerURL, disk.EtcdLogApart = pod.EtcdSetting("initial-advertise-peer-urls"), filepath.Dir(log) != files.EtcdData()
	if disk.EtcdData != machine.Yes {
		return
	}
	disk.EtcdVersion = pod.Version()
	disk.EtcdMissing = etcd.Missing(n.Disk, files.EtcdData(), log)
	disk.EtcdUnborn = log != "" && etcd.Unborn(n.Disk, log)
	disk.EtcdDisowned = n.Disk.Exists(filepath.Join(files.EtcdData(), Disowned)) == machine.Yes
}

// Disowned marks etcd's data as another cluster's. It lies among that data, so that it goes when the right data comes back.
const Disowned = "not-this-cluster"

// EtcdDataLost reports whether a member's etcd lacks its cluster's data. It would
// found a second cluster with the same keys, or has, so its kubelet must not run.
func (f *Facts) EtcdDataLost() bool {
	lost := f.Found.EtcdData == machine.No || f.Found.EtcdMissing != "" || f.Found.EtcdDisowned
	return f.Joined() && f.IsControlPlane() && f.Found.EtcdPod == machine.Yes && lost && f.State.Rejoin == nil
}

// Served reports whether an unfinished init or join may have left something of value.
func (f *Facts) Served() machine.Answer {
	intent := f.State.Intent
	switch {
	case intent.Served:
		return machine.Yes
	case intent.Cluster.Role == domain.RoleInit && f.Found.EtcdUnborn:
		return machine.No
	case f.Found.KubeletCertificate == machine.Yes:
		return machine.Yes
	case intent.Cluster.Role == domain.RoleControlPlane && f.Found.EtcdData == machine.Yes:
		// It may hold a vote in etcd. Only the cluster can say, and ResumeJoin asks it.
		return machine.Unknown
	}
	return f.Found.KubeletCertificate
}

// IsMemberAt reports whether a disk is that of a cluster's member, without the rest of a Look.
func IsMemberAt(disk machine.Disk) bool {
	n := Node{Machine: machine.Machine{Disk: disk}}
	n.State, _ = state.File.Load(disk)
	n.Found.Kubeconfig = n.usedKubeconfig()
	return n.Joined()
}
