package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/addons"
	"kairos-kubeadm/internal/concern/images"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/concern/site"
	"kairos-kubeadm/internal/driver/archive"
	runtime "kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/report/doctor"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/internal/workstation/kubeconfig"
)

// ErrNotControlPlane says that this node has no credentials to read the others with.
var ErrNotControlPlane = errors.New("only a control plane can read every node; run this on one, or give --kubeconfig")

// Overview reads what every node of a control plane's cluster shows.
func (a Agent) Overview(ctx context.Context) (overview publish.Overview, err error) {
	n := a.glance(ctx)
	if !n.IsControlPlane() {
		return overview, ErrNotControlPlane
	}
	own := a.Status()
	own.Node = n.Name()
	if err := n.WithOwnAPI(func(client *kube.Client) (err error) {
		for _, peer := range n.State.FormerPeers {
			client.Also(peer)
		}
		overview, err = publish.Read(ctx, client, &own)
		return err
	}); err != nil {
		return overview, fmt.Errorf("cannot read the cluster's nodes: %w\nThis node is %s (%s): %s", err, own.Kind, own.Reason, own.Message)
	}
	return overview, nil
}

// API has a member's best credentials, until the caller closes it.
func (a Agent) API(ctx context.Context) (client *kube.Client, err error) {
	err = a.glance(ctx).WithOwnAPI(func(own *kube.Client) error { client = own; return nil })
	return client, err
}

// Addons are those of a control plane's cluster and of its config.
func (a Agent) Addons(ctx context.Context) (list []api.Addon, err error) {
	n := a.glance(ctx)
	if !n.Recorded() || !n.IsControlPlane() {
		return nil, errors.New("run this on a control plane")
	}
	err = n.WithOwnAPI(func(client *kube.Client) (err error) {
		list, err = addons.List(ctx, n, client)
		return err
	})
	return list, err
}

// Issuer is this control plane's cluster, with the CA that signs its users' certificates.
func (a Agent) Issuer(ctx context.Context) (kubeconfig.Cluster, error) {
	n := a.glance(ctx)
	if !n.Joined() || !n.IsControlPlane() {
		return kubeconfig.Cluster{}, errors.New("this machine is not a control plane of a cluster; run this on one, or give --secrets the file that generate made")
	}
	if n.Config.Endpoint.Host == "" {
		return kubeconfig.Cluster{}, errors.New("this node has no good cloud-config to take the endpoint from; see `kairos-kubeadm status`")
	}
	ca, err := n.Files().CA()
	if err != nil {
		return kubeconfig.Cluster{}, fmt.Errorf("%w; if the CA is external, have it issue the certificate", err)
	}
	name := cmp.Or(n.Config.Kubeadm.Cluster.Text("clusterName"), n.Config.Endpoint.Host)
	return kubeconfig.Cluster{Name: name, Endpoint: n.Endpoint(), CA: ca}, nil
}

// CAHashes are the pins of the cluster's CA.
func (a Agent) CAHashes(ctx context.Context) ([]string, error) {
	if pins := a.glance(ctx).Files().CAHashes(); len(pins) > 0 {
		return pins, nil
	}
	return nil, errors.New("this node has no cluster CA; run this on a node that has joined")
}

// Backups goes by the node's file even where the present cluster could not take it, as a restore does.
func (a Agent) Backups(ctx context.Context) (local, remote []archive.Entry, err error) {
	n := a.glance(ctx)
	return archive.Everywhere(ctx, a.Machine, *cmp.Or(n.Desired.Cluster, &n.Config))
}

// OpenBackup opens one that Backups lists on this node, and so no other file.
func (a Agent) OpenBackup(ctx context.Context, name string) (io.ReadSeekCloser, error) {
	n := a.glance(ctx)
	directory := archive.DirectoryOf(n.Disk, cmp.Or(n.Desired.Cluster, &n.Config).Backup)
	entries, err := directory.List()
	if err != nil {
		return nil, err
	} else if !slices.ContainsFunc(entries, func(e archive.Entry) bool { return e.Name == name }) {
		return nil, fmt.Errorf("the backup %.200q: %w; see `kairos-kubeadm backup list`", name, fs.ErrNotExist)
	}
	return n.Disk.Open(directory.Path(name))
}

// Doctor checks this machine against a cloud-config. It changes nothing.
func (a Agent) Doctor(ctx context.Context, desired domain.Desired) []doctor.Finding {
	n := a.look(ctx, concern.NewMemory(), desired)
	found := doctor.Machine{Facts: n.Facts, OtherFirewall: site.Machine{Machine: n.Machine}.OtherFirewall(), Images: map[string]bool{}}
	if n.Joined() && !n.ConfigRead.IsZero() {
		_, p := a.Survey(ctx)
		found.Status = p.Status
	} else {
		found.Status = a.Plan(ctx, desired)
	}
	if n.Configured() {
		entry := membership.Knock(ctx, n)
		found.Door, found.DoorError, found.KubeletConfig = entry.Door, entry.Error, entry.Kubelet
		if own, err := kube.FromKubeconfig(n.Machine, paths.KubeletKubeconfig); err == nil && entry.Door == discovery.DoorForeign {
			_, err = own.At(n.Endpoint().String()).KubeletConfiguration(ctx)
			found.Ours = err == nil
			own.Close()
		}
	}
	if found.KubeletConfig == nil {
		found.KubeletConfig = n.Config.Kubeadm.Kubelet
	}
	// Before containerd has started, what the archives would bring counts.
	if present, err := n.Runtime().Images(ctx); err == nil {
		found.Images = present
	}
	for _, archive := range images.Archives(n) {
		if _, imported := n.State.Archives[archive.Path]; !imported || len(found.Images) == 0 {
			for _, tag := range runtime.Tags(n.Disk, archive.Path) {
				found.Images[tag] = true
			}
		}
	}
	found.NeededImages, _ = kubeadm.Images(ctx, n.Machine, n.Version, n.ClusterDocument().Text("imageRepository"))
	found.VolatileStorage = n.Config.Storage != nil && n.Disk.IsVolatile(n.Config.Storage.Path)
	if n.Joined() {
		found.VolumesError = concern.ErrorText(n.WithOwnAPI(func(client *kube.Client) error {
			volumes, err := client.HostVolumes(ctx, n.Name())
			found.VolatileVolumes = slices.DeleteFunc(volumes, func(v kube.HostVolume) bool { return !n.Disk.IsVolatile(v.Path) })
			return err
		}))
	}
	found.Cgroup2Controllers = strings.Fields(string(n.Disk.Content("/sys/fs/cgroup/cgroup.controllers")))
	return doctor.Examine(ctx, found)
}
