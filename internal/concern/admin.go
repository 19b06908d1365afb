package concern

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

// Admin is an administrator's way to the API servers and etcd.
type Admin struct {
	Machine machine.Machine
	Client  *kube.Client
	// EtcdCA is nil where etcd is external.
	EtcdCA     []byte
	EtcdClient pki.Pair
	// ownEtcd is this node's client URL, if it has a member.
	ownEtcd string
}

// DiskAccess uses a control plane's own files. It prefers the API server at local, if that is given.
func (n *Node) DiskAccess(layout nodefiles.Layout, local string) (a Admin, err error) {
	a.Machine = n.Machine
	if a.Client, err = kube.FromKubeconfig(n.Machine, paths.AdminKubeconfig); err != nil {
		return a, err
	}
	if local != "" {
		a.Client.Prefer(local)
	}
	if layout.EtcdDir == "" {
		return a, nil
	}
	read := func(name string) []byte {
		data, readErr := n.Disk.ReadFile(filepath.Join(layout.CertificatesDir, name))
		err = errors.Join(err, readErr)
		return data
	}
	a.EtcdCA, a.EtcdClient = read("etcd/ca.crt"), pki.Pair{Cert: read("apiserver-etcd-client.crt"), Key: read("apiserver-etcd-client.key")}
	a.ownEtcd = n.OwnEtcdURL()
	return a, err
}

func (n *Node) ownAdmin() (Admin, error) {
	layout := n.Files().Layout
	if n.Found.EtcdData == machine.No && n.OwnEtcdURL() == "" {
		// The cluster's etcd is external, though this node's file may not say so.
		layout.EtcdDir = ""
	}
	return n.DiskAccess(layout, n.Found.APIAddress)
}

// AdminAt is a member control plane's access to the cluster that another one serves at host:port, and to no other.
func (n *Node) AdminAt(address string) (Admin, error) {
	admin, err := n.ownAdmin()
	if err == nil {
		admin.Client, admin.ownEtcd = admin.Client.At(address), etcdBeside(address)
	}
	return admin, err
}

// WithAdmin gives a member control plane its access.
func (n *Node) WithAdmin(use func(Admin) error) error {
	admin, err := n.ownAdmin()
	if err != nil {
		return err
	}
	defer admin.Client.Close()
	return use(admin)
}

// WithOwnAPI gives a node the best credentials that it has.
func (n *Node) WithOwnAPI(use func(*kube.Client) error) error {
	if n.IsControlPlane() {
		return n.WithAdmin(func(admin Admin) error { return use(admin.Client) })
	}
	client, err := kube.FromKubeconfig(n.Machine, paths.KubeletKubeconfig)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// APIServer is one control plane's API server.
type APIServer struct {
	Node string
	// Version is zero unless it is ready.
	Version domain.Version
	// Ahead is how far its clock is ahead of this machine's.
	Ahead time.Duration
}

// OldestAPIServer is the lowest version among servers, or zero unless all have answered.
func OldestAPIServer(servers []APIServer) domain.Version {
	var oldest domain.Version
	for i, server := range servers {
		if i == 0 || server.Version.Before(oldest) {
			oldest = server.Version
		}
	}
	return oldest
}

// View is one look at all the control planes.
type View struct {
	Planes []kube.ControlPlane
	// Servers go with Planes, by index.
	Servers []APIServer
	// Etcd is nil where it is external.
	Etcd    *etcd.Cluster
	Members []etcd.Member
}

// APIServers lists the control planes, and asks each for its version.
func (a Admin) APIServers(ctx context.Context) ([]kube.ControlPlane, []APIServer, error) {
	planes, err := a.Client.ControlPlanes(ctx)
	servers := make([]APIServer, len(planes))
	var probes sync.WaitGroup
	for i, plane := range planes {
		probes.Go(func() {
			servers[i].Node = plane.Name
			servers[i].Version, servers[i].Ahead = a.Client.ReadyVersion(ctx, plane.APIAddress)
		})
	}
	probes.Wait()
	return planes, servers, err
}

// View takes that look.
func (a Admin) View(ctx context.Context) (v View, err error) {
	if v.Planes, v.Servers, err = a.APIServers(ctx); err != nil || a.EtcdCA == nil {
		return v, err
	}
	var urls []string
	if a.ownEtcd != "" {
		urls = append(urls, a.ownEtcd)
	}
	for _, plane := range v.Planes {
		if plane.EtcdURL != "" && plane.EtcdURL != a.ownEtcd {
			urls = append(urls, plane.EtcdURL)
		}
	}
	if v.Etcd, err = etcd.New(a.Machine, urls, a.EtcdCA, a.EtcdClient); err == nil {
		v.Members, err = v.Etcd.Members(ctx)
	}
	return v, err
}

// OwnEtcd is the way to the cluster's own etcd that needs no API server: this node's member first, then those of the
// control planes that it knows or has known. It is nil on a node that has no member.
func (n *Node) OwnEtcd() (cluster *etcd.Cluster, err error) {
	err = n.WithAdmin(func(admin Admin) (err error) {
		if admin.EtcdCA == nil {
			return nil
		}
		urls := []string{admin.ownEtcd}
		for _, peer := range n.KnownPeers() {
			urls = append(urls, etcdBeside(peer))
		}
		cluster, err = etcd.New(n.Machine, domain.Distinct(urls), admin.EtcdCA, admin.EtcdClient)
		return err
	})
	return cluster, err
}

// etcdBeside has kubeadm's port. A member that listens elsewhere is found through the list of members.
func etcdBeside(apiServer string) string {
	host, _, _ := net.SplitHostPort(apiServer)
	return "https://" + net.JoinHostPort(host, "2379")
}

func runsMember(plane kube.ControlPlane, member etcd.Member) bool {
	client, _ := url.Parse(plane.EtcdURL)
	return plane.Name == member.Name || client != nil && client.Hostname() == member.Host
}

// readyServers are the addresses of the API servers that answer. One without
// an etcd member is left out: after a restore it may serve the old data.
func (v View) readyServers() (addresses []string) {
	for i, plane := range v.Planes {
		ours := v.Etcd == nil || slices.ContainsFunc(v.Members, func(member etcd.Member) bool { return runsMember(plane, member) })
		if ours && !v.Servers[i].Version.IsZero() {
			addresses = append(addresses, plane.APIAddress)
		}
	}
	return addresses
}

// IsOwn reports whether an etcd member is the one whose data this node holds. A learner has no name until
// it has run, so data beside a nameless one may be that of an earlier learner at the same address.
func (n *Node) IsOwn(member etcd.Member) bool {
	if n.State.Move != nil || n.Found.APIAddressGone {
		// The machine's address may be the one that another member is still listed under.
		return n.Found.EtcdData != machine.No && member.Name == n.Name()
	}
	neverRan := member.Learner && member.Name == ""
	// A command acts even if the data cannot be read, and a reset must not leave its member behind.
	return n.Found.EtcdData != machine.No && !neverRan && n.HasAddress(member.Host)
}

// Peers are the control planes as the gates count them.
func (n *Node) Peers(v View) []Peer {
	var peers []Peer
	if v.Etcd == nil {
		for i, server := range v.Servers {
			peers = append(peers, Peer{Name: server.Node, Healthy: !server.Version.IsZero() && !v.Planes[i].Rebooting, Self: server.Node == n.Name()})
		}
	}
	for _, member := range v.Members {
		if member.Learner {
			continue
		}
		peer := Peer{Name: cmp.Or(member.Name, member.Host), Healthy: member.Healthy, Self: n.IsOwn(member)}
		for i, plane := range v.Planes {
			if runsMember(plane, member) {
				peer.Healthy = peer.Healthy && !v.Servers[i].Version.IsZero() && !plane.Rebooting
			}
		}
		peers = append(peers, peer)
	}
	return peers
}

// PeerAddresses are the host:port of the other API servers.
func (n *Node) PeerAddresses(planes []kube.ControlPlane) (addresses []string) {
	for _, plane := range planes {
		if plane.Name != n.Name() && plane.APIAddress != "" {
			addresses = append(addresses, plane.APIAddress)
		}
	}
	return addresses
}

// Gate is nil if the control planes are fit for a piece of work.
type Gate func([]Peer) *api.Decision

// Exclusively runs work under the control planes' Lease, if their health allows it. Otherwise it returns why not, as a decision.
func (n *Node) Exclusively(ctx context.Context, admin Admin, may Gate, work func(context.Context) error) error {
	err := n.memory.turns.Take(ctx, admin.Client, n.Name(), func(ctx context.Context) (bool, error) {
		v, err := admin.View(ctx)
		if err != nil {
			return false, api.Wait(ClusterUnhealthy, "Cannot check the control planes' health: %v. If this lasts, see `status` on the others.", err)
		}
		peers := n.Peers(v)
		if refusal := may(peers); refusal != nil {
			return false, refusal
		}
		// The Lease must be renewed while this node's API server restarts, and the endpoint may be this node.
		for _, address := range v.readyServers() {
			admin.Client.Also(address)
		}
		return Indispensable(peers, v.Etcd == nil), nil
	}, work)
	if _, unreachable := errors.AsType[engine.LeaseError](err); unreachable {
		return api.Wait(engine.ClusterUnreachable, "Cannot reach the control planes' Lease: %v.", err)
	}
	return err
}

// InTurn is Exclusively for work that restarts a part of this control plane.
func (n *Node) InTurn(ctx context.Context, work func(context.Context, Admin) error) error {
	return n.WithAdmin(func(admin Admin) error {
		return n.Exclusively(ctx, admin, MayRestart, func(ctx context.Context) error { return work(ctx, admin) })
	})
}

// WorkloadTurns are not the control planes' own, so that a join or an upgrade never keeps a CNI waiting, nor the reverse.
func WorkloadTurns() *engine.Turns {
	return &engine.Turns{Lease: "kairos-kubeadm-workloads", Rule: "One control plane at a time looks after add-ons and GitOps"}
}

// Alone runs work that restarts nothing, and so needs no gate, in one of turns.
func (n *Node) Alone(ctx context.Context, turns *engine.Turns, work func(context.Context, *kube.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	return n.AloneAtLength(ctx, turns, work)
}

// AloneAtLength is Alone for work that sets its own limits.
func (n *Node) AloneAtLength(ctx context.Context, turns *engine.Turns, work func(context.Context, *kube.Client) error) error {
	return n.WithOwnAPI(func(client *kube.Client) error {
		open := func(context.Context) (bool, error) { return false, nil }
		return turns.Take(ctx, client, n.Name(), open, func(ctx context.Context) error { return work(ctx, client) })
	})
}
