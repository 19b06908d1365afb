package concern

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/retry"
)

// Steady is how long a restarted component must stay healthy to count as working.
const Steady = 5 * time.Second

// RunningVersion is the version that the node has been taken to. Before the node is adopted, it is read from what is on disk.
func (n *Node) RunningVersion() domain.Version {
	if intent := n.State.Intent; intent != nil {
		return cmp.Or(intent.Version, n.Version)
	}
	if n.Found.Kubeconfig == machine.No {
		return n.Version
	}
	if n.State.Member != nil {
		return n.State.Member.Version
	}
	for _, version := range append(n.Kept().Versions(), n.Found.OldestManifest, n.OldFiles().Version()) {
		if !version.IsZero() {
			return version
		}
	}
	return n.Version
}

// ImageKubelet is the path of the image's own.
func (n *Node) ImageKubelet() (string, error) {
	path, err := n.Programs.Find("kubelet")
	if err != nil {
		return "", errors.New("the image has no kubelet")
	}
	return path, nil
}

// KeepImageKubelet copies it to where it outlasts the image.
func (n *Node) KeepImageKubelet(version domain.Version) error {
	binary, err := n.ImageKubelet()
	if err != nil {
		return err
	}
	return n.Kept().Add(binary, version)
}

// CheckKubelet is nil if the kubelet says that it is healthy.
func (n *Node) CheckKubelet(ctx context.Context) error {
	config, found := kubelet.ReadConfig(n.Disk, paths.KubeletConfig)
	if !found {
		return errors.New(paths.KubeletConfig + " is missing or damaged")
	}
	return n.WithLastError(ctx, systemd.Kubelet, config.Check(ctx, n.Network))
}

// WaitForKubelet is nil once one kubelet process has stayed healthy. It gives up early on one that keeps dying.
func (n *Node) WaitForKubelet(ctx context.Context) error {
	const deathsAllowed = 2
	var pid string
	var since time.Time
	restarts := map[string]bool{}
	return retry.Until(ctx, n.HealthLimit(), 500*time.Millisecond, func(ctx context.Context) error {
		unit, err := n.Units().Show(ctx, systemd.Kubelet)
		if err != nil {
			return err
		}
		if restarts[unit.Restarts] = true; len(restarts) > deathsAllowed {
			return retry.Stop(n.WithLastError(ctx, systemd.Kubelet, errors.New("the kubelet keeps exiting")))
		}
		if err := n.CheckKubelet(ctx); err != nil || unit.PID != pid || pid == "0" {
			pid, since = unit.PID, time.Now()
			return errors.Join(errors.New("the kubelet is not healthy"), err)
		}
		if time.Since(since) < Steady {
			return errors.New("the kubelet has only just started")
		}
		return nil
	})
}

// KnownFlags leaves out the flags that the kubelet of this version would refuse to start with.
func KnownFlags(flags []kubelet.Flag, version domain.Version) []kubelet.Flag {
	return slices.DeleteFunc(slices.Clone(flags), func(f kubelet.Flag) bool { return render.DroppedKubeletFlag(f.Name, version) })
}

// WriteBootstrapKubeconfig replaces the file that kubeadm deletes, and without which a kubelet that lacks a valid certificate does not start.
func (n *Node) WriteBootstrapKubeconfig(token string) error {
	cluster := &clientcmdapi.Cluster{Server: "https://" + n.Endpoint().String()}
	if own, err := kube.LoadKubeconfig(n.Disk, paths.KubeletKubeconfig); err == nil {
		// The kubelet makes its kubeconfig anew from this one.
		cluster.Server = own.Host
	}
	var err error
	if cluster.CertificateAuthorityData, err = n.Disk.ReadFile(filepath.Join(n.Files().Layout.CertificatesDir, "ca.crt")); err != nil {
		return err
	}
	const name = "bootstrap"
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return n.Disk.Write(paths.BootstrapKubeconfig, content, 0o600)
}

// CgroupV1Fix names both ways out.
const CgroupV1Fix = "boot with systemd.unified_cgroup_hierarchy=1, or set kubeletConfiguration.failCgroupV1: false " +
	"and add SystemVerification to nodeRegistration.ignorePreflightErrors"

// CgroupRefusal is why the image's Kubernetes cannot start on this machine, or nil. kubelet is the configuration that its kubelet would get from the cluster.
func (f *Facts) CgroupRefusal(kubelet domain.Document) *api.Decision {
	if f.NoMemoryCgroup {
		return api.Blocked(MemoryCgroupMissing, "The kernel runs without the memory cgroup, which the kubelet needs. "+
			"Add `cgroup_enable=memory cgroup_memory=1` to the kernel's arguments, and reboot.")
	}
	if !f.CgroupV1 || !f.Version.AtLeast(35) {
		return nil
	}
	config := f.Config
	node := config.NodeDocument()
	// A patch may hold the setting, and only kubeadm knows.
	allowed := kubelet.Get("failCgroupV1") == false || settings.OwnKubelet(config).Get("failCgroupV1") == false ||
		slices.Contains(settings.KubeletArgs(config)["fail-cgroupv1"], "false") || node.Text("patches", "directory") != ""
	unverified := slices.ContainsFunc(node.Texts("nodeRegistration", "ignorePreflightErrors"), func(check string) bool {
		return strings.EqualFold(check, "SystemVerification") || strings.EqualFold(check, "all")
	})
	if allowed && unverified {
		return nil
	}
	return api.Blocked(CgroupV1, "This machine uses cgroup v1, which Kubernetes %s refuses. Either %s.", f.Version, CgroupV1Fix)
}

// IssuerSlack allows for the clock of the node that issued a certificate.
const IssuerSlack = 5 * time.Minute
