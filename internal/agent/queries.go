package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/certificates"
	"kairos-kubeadm/internal/concern/images"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/concern/site"
	"kairos-kubeadm/internal/driver/archive"
	runtime "kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/report/doctor"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/internal/workstation/kubeconfig"
)

// ErrNotControlPlane says that this node has no credentials to read the others with.
var ErrNotControlPlane = errors.New("only a control plane can read every node; run this on one")

// Overview reads what every node of a control plane's cluster shows.
func (a Agent) Overview(ctx context.Context) (publish.Overview, error) {
	overview := publish.Overview{Nodes: []publish.Row{}}
	n := a.glance(ctx)
	if !n.IsControlPlane() {
		return overview, ErrNotControlPlane
	}
	err := n.WithOwnAPI(func(client *kube.Client) error {
		return client.EachNode(ctx, func(node corev1.Node) { overview.Nodes = append(overview.Nodes, publish.RowOf(node)) })
	})
	if err != nil {
		return overview, fmt.Errorf("cannot read the cluster's nodes: %w; `kairos-kubeadm status` shows this one without the API", err)
	}
	return overview, nil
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
	return kubeconfig.Cluster{Name: name, Endpoint: n.Config.Endpoint, CA: ca}, nil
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

// Doctor checks this machine against a cloud-config. It changes nothing.
func (a Agent) Doctor(ctx context.Context, desired domain.Desired) []doctor.Finding {
	n := a.look(ctx, concern.NewMemory(), desired)
	certificates.JudgeClock(n)
	found := doctor.Machine{Facts: n.Facts, OtherFirewall: site.Machine{Machine: n.Machine}.OtherFirewall(), Images: map[string]bool{}}
	if n.Configured() {
		entry := membership.Knock(ctx, n)
		found.Door, found.DoorError, found.KubeletConfig = entry.Door, entry.Error, entry.Kubelet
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
	found.Cgroup2Controllers = strings.Fields(string(n.Disk.Content("/sys/fs/cgroup/cgroup.controllers")))
	return doctor.Examine(ctx, found)
}
