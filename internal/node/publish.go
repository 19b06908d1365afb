package node

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/report/metrics"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/internal/store"
)

// Reporting is a Node that tells its cluster and Prometheus how it is, without ever waiting for them.
type Reporting struct {
	*Node
	release   string
	publisher *publish.Publisher
	exporter  *metrics.Exporter
}

// Reporting starts that work, which ends with ctx. release is this program's version.
func (n *Node) Reporting(ctx context.Context, release string) *Reporting {
	r := &Reporting{Node: n, release: release, publisher: publish.New(n.asKubelet, n.log), exporter: metrics.NewExporter(n.machine.Disk)}
	go r.publisher.Run(ctx)
	go r.exporter.Run(ctx)
	return r
}

// asKubelet uses the node's own credentials, on a control plane too.
func (s *Node) asKubelet() (publish.Cluster, error) {
	// Before that, a Node of this name may be another machine's.
	if !s.IsMember() {
		return nil, publish.ErrNoCluster
	}
	return kube.FromKubeconfig(s.machine, paths.KubeletKubeconfig)
}

// Observe also passes on what the look has shown.
func (r *Reporting) Observe(ctx context.Context) (domain.Desired, plan.Facts) {
	desired, facts := r.Node.Observe(ctx)
	if facts.Member.Annotations != nil {
		r.publisher.Saw(facts.Member.Annotations)
	}
	var settings domain.Metrics
	if config := plan.Effective(desired, facts); config != nil {
		settings = config.Metrics
	}
	facts.MetricsError = strings.ReplaceAll(errorText(r.exporter.Problem()), "\n", "; ")
	r.exporter.Configure(settings)
	return desired, facts
}

// Report stores a status for the `status` command, and passes it on.
func (r *Reporting) Report(s api.Status) error {
	r.publisher.Offer(s)
	r.exporter.Offer(metrics.Text(s, r.release))
	return StatusNote.Write(r.machine.Disk, s.Redacted())
}

// ErrNotControlPlane says that this node has no credentials to read the others with.
var ErrNotControlPlane = errors.New("only a control plane can read every node; run this on one")

// Overview reads what every node of a control plane's cluster shows.
func (n *Node) Overview(ctx context.Context) (publish.Overview, error) {
	overview := publish.Overview{Nodes: []publish.Row{}}
	s := n.look(ctx, n.ReadDesired())
	if s.Disk.ControlPlane != machine.Yes {
		return overview, ErrNotControlPlane
	}
	err := s.withOwnAPI(func(client *kube.Client) error {
		return client.EachNode(ctx, func(node corev1.Node) { overview.Nodes = append(overview.Nodes, publish.RowOf(node)) })
	})
	if err != nil {
		return overview, fmt.Errorf("cannot read the cluster's nodes: %w; `kairos-kubeadm status` shows this one without the API", err)
	}
	return overview, nil
}

// StatusNote is where the service leaves its status.
const StatusNote = store.Note[api.Status](paths.Status)
