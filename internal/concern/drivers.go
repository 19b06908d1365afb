package concern

import (
	"cmp"
	"context"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/oldprovider"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
)

// The drivers, set up for this node.

// Units are systemd's.
func (n *Node) Units() systemd.Units { return systemd.Units{Programs: n.Programs} }

// Kept are the kubelets that outlast their images.
func (n *Node) Kept() kubelet.Kept { return kubelet.Kept{Disk: n.Disk, Dir: paths.KeptKubelets} }

// OldFiles are the old provider's.
func (n *Node) OldFiles() oldprovider.Files {
	return oldprovider.Files{Disk: n.Disk, Root: paths.Root(n.Config.RootPath)}
}

// Files are kubeadm's, where this node keeps them.
func (n *Node) Files() nodefiles.Files { return n.FilesIn(n.layout()) }

// FilesIn are kubeadm's in another layout.
func (n *Node) FilesIn(layout nodefiles.Layout) nodefiles.Files {
	return nodefiles.Files{Disk: n.Disk, Layout: layout}
}

// Kubeadm runs the image's.
func (n *Node) Kubeadm() kubeadm.Runner {
	return kubeadm.Runner{
		Machine:         n.Machine,
		Env:             n.Environ(),
		Log:             func(line string) { n.Log.Info("kubeadm: " + line) },
		CertificatesDir: n.Files().Layout.CertificatesDir,
	}
}

// Manifest reads one of the control plane's.
func (n *Node) Manifest(name part.Name) (staticpod.Pod, error) {
	return staticpod.Read(n.Disk, paths.Manifests, name)
}

// SpectroUnit is a containerd that its image configures. It gets only the user's env from us.
const SpectroUnit = "spectro-containerd.service"

// Spectro reports whether the node runs that.
func (n *Node) Spectro() bool {
	return n.Config.SpectroContainerd &&
		n.Disk.AnyExists("/etc/systemd/system/"+SpectroUnit, paths.Units+"/"+SpectroUnit, "/usr/lib/systemd/system/"+SpectroUnit) == machine.Yes
}

// Runtime is the node's containerd.
func (n *Node) Runtime() containerd.Runtime {
	socket := "/run/containerd/containerd.sock"
	if n.Spectro() {
		socket = "/run/spectro/containerd/containerd.sock"
	}
	named := strings.TrimPrefix(n.Config.NodeDocument().Text("nodeRegistration", "criSocket"), "unix://")
	return containerd.Runtime{Machine: n.Machine, Socket: cmp.Or(named, socket)}
}

// SandboxImage is the image's pause image in the repository that a ClusterConfiguration names.
func (n *Node) SandboxImage(ctx context.Context, cluster domain.Document) (string, error) {
	repository := cluster.Text("imageRepository")
	if image := n.memory.sandboxImages[repository]; image != "" {
		return image, nil
	}
	image, err := kubeadm.SandboxImage(ctx, n.Machine, n.Version, repository)
	n.memory.sandboxImages[repository] = image
	return image, err
}
