package concern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
)

// Cluster is what a member sees of its cluster.
type Cluster struct {
	// ControlPlaneError is why this node's static pods are not all healthy.
	ControlPlaneError string
	// APIError is why the cluster could not be read. The fields below count only without one.
	APIError string

	// Node is this one's, or nil if it was not read or is not there. Others' annotations may hold anything, so it is never shown.
	Node *corev1.Node `json:"-"`
	// NotReady is the Node's own reason, if it is not Ready.
	NotReady string
	// Cordoned says that we, not an operator, have cordoned the Node.
	Cordoned bool
	Live     settings.Shared
	Record   Record
	// Spare says that a worker has made no request in this pass, so that a room may make one.
	Spare bool
	// Ahead is how far the API server's clock was ahead of a worker's when it last answered.
	Ahead time.Duration

	// The rest is read on control planes only.

	// Version is the one in the cluster's kubeadm-config.
	Version    domain.Version
	Planes     []kube.ControlPlane `json:"-"`
	APIServers []APIServer
}

const (
	// nodeCheck is how often a settled worker spends its request on its Node, to see that it still shows the right status.
	nodeCheck = 10 * time.Minute
	// spareTime is how often it leaves its request to the rooms, and how often it asks whether the endpoint has moved.
	spareTime = 5 * time.Minute
)

// workerMemory lets a settled worker make one request a pass.
type workerMemory struct {
	// settledWith is the fingerprint of the labels and taints with which the Node was seen Ready and uncordoned.
	settledWith string
	// nodeRead is when the Node was last read. lastKubelet stands in for the cluster's settings in a pass that reads it instead.
	nodeRead    time.Time
	lastKubelet domain.Document
	spared      time.Time
	ahead       time.Duration
	// record is the cluster's as it was at recordRead.
	record     Record
	recordRead time.Time
}

// LookAtCluster sets Cluster, and lets the rooms Ask until done is called.
func (n *Node) LookAtCluster(ctx context.Context) (done func()) {
	var admin Admin
	var err error
	switch {
	case !n.Recorded():
		n.memory.worker = workerMemory{}
	case n.IsControlPlane():
		n.Cluster.ControlPlaneError = ErrorText(n.CheckControlPlane(ctx))
		if admin, err = n.ownAdmin(); err == nil {
			n.client, err = admin.Client, n.lookAsControlPlane(ctx, admin)
		}
	default:
		err = n.WithOwnAPI(func(client *kube.Client) error {
			err := n.lookAsWorker(ctx, client)
			if !n.Cluster.Spare {
				n.memory.worker.ahead = client.Ahead()
			}
			last := n.memory.worker
			n.Cluster.Ahead, n.Cluster.Record.Endpoint, n.Cluster.Record.Retired = last.ahead, last.record.Endpoint, last.record.Retired
			return err
		})
	}
	n.Cluster.APIError = ErrorText(err)
	return func() {
		if n.client != nil {
			n.client.Close()
		}
	}
}

// Admin is the client for Observe on a control plane that can read its cluster, and otherwise nil.
func (n *Node) Admin() *kube.Client {
	if n.Cluster.APIError != "" {
		return nil
	}
	return n.client
}

// NodesAsking are those with a label by which a worker asks the control planes for something. It has none without Admin,
// or after a failure, when the next pass finds them.
func (n *Node) NodesAsking(ctx context.Context, label string) (nodes []corev1.Node) {
	if client := n.Admin(); client != nil {
		nodes, _ = client.CachedNodesWith(ctx, label)
	}
	return nodes
}

// Ask has read use Admin, if there is one. After a failure the cluster counts as unreadable.
func (n *Node) Ask(read func(*kube.Client) error) {
	if client := n.Admin(); client != nil {
		n.Cluster.APIError = ErrorText(read(client))
	}
}

func (n *Node) lookAsControlPlane(ctx context.Context, admin Admin) (err error) {
	c := &n.Cluster
	if c.Live, c.Record, err = ReadSettings(ctx, admin.Client); err != nil {
		return err
	}
	c.Version = kube.VersionIn(c.Live.Cluster)
	if c.Planes, c.APIServers, err = admin.APIServers(ctx); err != nil {
		return err
	}
	return n.lookAtNode(ctx, admin.Client)
}

// lookAsWorker makes one request on a settled node.
func (n *Node) lookAsWorker(ctx context.Context, client *kube.Client) (err error) {
	memory := &n.memory.worker
	changing := n.State.Member.Version.Before(n.Version) || n.State.Change != nil || n.State.Member.Adopted
	settled := memory.settledWith == n.marksWanted()
	previous := memory.lastKubelet
	readRecord := func() error {
		record, err := ReadRecord(ctx, client)
		if err == nil {
			memory.record, memory.recordRead = record, time.Now()
		}
		return err
	}
	switch memory.lastKubelet, memory.spared = nil, cmp.Or(memory.spared, time.Now()); {
	case !settled || changing || previous == nil:
	case time.Since(memory.nodeRead) > nodeCheck:
		n.Cluster.Live.Kubelet = previous
		return n.lookAtNode(ctx, client)
	case time.Since(memory.spared) > spareTime:
		n.Cluster.Live.Kubelet, n.Cluster.Spare, memory.spared = previous, true, time.Now()
		return nil
	case time.Since(memory.recordRead) > spareTime:
		n.Cluster.Live.Kubelet = previous
		return readRecord()
	}
	if n.Cluster.Live.Kubelet, err = client.KubeletConfiguration(ctx); err != nil {
		return err
	}
	if changing || !settled {
		if err := readRecord(); err != nil {
			return err
		}
	}
	if changing {
		n.Cluster.Record = memory.record
	}
	if settled {
		if !changing {
			memory.lastKubelet = n.Cluster.Live.Kubelet.Clone()
		}
		return nil
	}
	return n.lookAtNode(ctx, client)
}

func (n *Node) lookAtNode(ctx context.Context, client *kube.Client) error {
	node, err := client.Node(ctx, n.Name())
	if err == nil {
		n.Cluster.Node = &node
	} else if !kube.Is(err, http.StatusNotFound) {
		return err
	}
	n.Cluster.NotReady, n.Cluster.Cordoned = kube.NotReady(node), kube.CordonedByUs(node)
	memory := &n.memory.worker
	memory.nodeRead, memory.settledWith = time.Now(), ""
	if n.Cluster.NotReady == "" && !n.Cluster.Cordoned {
		memory.settledWith = n.marksWanted()
	}
	return nil
}

func (n *Node) marksWanted() string {
	return fingerprint.Of([]any{n.Config.Node, n.Config.NodeDocument().Get("nodeRegistration", "taints")})
}

// KeepReadingNode has a worker, which soon stops, read its Node in the next pass too.
func (n *Node) KeepReadingNode() { n.memory.worker.settledWith = "" }

// Drain goes on at its limit: restarting a kubelet leaves containers running, so a budget is kept rather than broken.
func (n *Node) Drain(ctx context.Context, client *kube.Client) error {
	if n.IsControlPlane() {
		if alone, err := client.SingleNode(ctx); err != nil || alone {
			return err
		}
	}
	limit := n.Config.Upgrade.DrainLimit()
	n.Progress(fmt.Sprintf("Evicting this node's pods, for at most %s.", limit))
	n.KeepReadingNode()
	err := client.Drain(ctx, n.Name(), limit)
	if _, reachedLimit := errors.AsType[kube.PodsLeftError](err); reachedLimit {
		n.Log.Warnf("Going on with pods still running: %v", err)
		return nil
	}
	return err
}

// NoNamespace stands for the ID of a cluster that lacks kube-system, which cannot be deleted from ours.
const NoNamespace = "none"

// ServedCluster is the ID of the cluster that this node's own API server answers for. It is "" if the node's credentials
// cannot tell. They are the controller manager's, since in an empty cluster the administrator has no rights.
func (n *Node) ServedCluster(ctx context.Context) (string, error) {
	pod, err := n.Manifest(part.APIServer)
	if err != nil {
		return "", err
	}
	client, err := kube.FromKubeconfig(n.Machine, paths.ManagerKubeconfig)
	if address := pod.Annotations[kube.APIAddressAnnotation]; err == nil && address != "" {
		defer client.Close()
		client = client.At(address)
	} else {
		return "", nil
	}
	id, err := client.ClusterID(ctx)
	switch {
	case kube.Is(err, http.StatusNotFound):
		return NoNamespace, nil
	case kube.Is(err, http.StatusUnauthorized, http.StatusForbidden):
		return "", nil
	}
	return id, err
}

// CheckOwnCluster is nil unless the API server is known to serve another cluster than the recorded one, or does not answer.
func (n *Node) CheckOwnCluster(ctx context.Context) error {
	member := n.State.Member
	if member == nil || member.ClusterID == "" {
		return nil
	}
	served, err := n.ServedCluster(ctx)
	if served != "" && served != member.ClusterID {
		return fmt.Errorf("the API server answers for the cluster %s, and this node belongs to %s", served, member.ClusterID)
	}
	return err
}
