package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/utils/retry"
)

// access is an administrator's way to the API servers and etcd.
type access struct {
	machine machine.Machine
	client  *kube.Client
	// etcdCA is nil where etcd is external.
	etcdCA     []byte
	etcdClient pki.Pair
	// ownEtcd is this node's client URL, if it has a member.
	ownEtcd string
}

// diskAccess uses a control plane's own files. It prefers the API server at local, if that is given.
func (s *Node) diskAccess(layout nodefiles.Layout, local string) (a access, err error) {
	a.machine = s.machine
	if a.client, err = kube.FromKubeconfig(s.machine, paths.AdminKubeconfig); err != nil {
		return a, err
	}
	if local != "" {
		a.client.Prefer(local)
	}
	if layout.EtcdDir == "" {
		return a, nil
	}
	read := func(name string) []byte {
		data, readErr := s.machine.Disk.ReadFile(filepath.Join(layout.CertificatesDir, name))
		err = errors.Join(err, readErr)
		return data
	}
	a.etcdCA, a.etcdClient = read("etcd/ca.crt"), pki.Pair{Cert: read("apiserver-etcd-client.crt"), Key: read("apiserver-etcd-client.key")}
	a.ownEtcd = s.ownEtcdURL()
	return a, err
}

// withAdmin gives a member control plane its access.
func (s *step) withAdmin(use func(access) error) error {
	layout := s.files().Layout
	if s.Disk.EtcdData == machine.No && s.ownEtcdURL() == "" {
		// The cluster's etcd is external, though this node's file may not say so.
		layout.EtcdDir = ""
	}
	admin, err := s.diskAccess(layout, s.Disk.APIAddress)
	if err != nil {
		return err
	}
	defer admin.client.Close()
	return use(admin)
}

// withOwnAPI gives a node the best credentials that it has.
func (s *step) withOwnAPI(use func(*kube.Client) error) error {
	if s.Disk.ControlPlane == machine.Yes {
		return s.withAdmin(func(admin access) error { return use(admin.client) })
	}
	client, err := kube.FromKubeconfig(s.machine, paths.KubeletKubeconfig)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// view is one look at all the control planes.
type view struct {
	planes []kube.ControlPlane
	// servers go with planes, by index.
	servers []plan.APIServer
	// etcd is nil where it is external.
	etcd    *etcd.Cluster
	members []etcd.Member
}

func (a access) apiServers(ctx context.Context) ([]kube.ControlPlane, []plan.APIServer, error) {
	planes, err := a.client.ControlPlanes(ctx)
	servers := make([]plan.APIServer, len(planes))
	var probes sync.WaitGroup
	for i, plane := range planes {
		probes.Go(func() {
			servers[i] = plan.APIServer{Node: plane.Name, Version: a.client.ReadyVersion(ctx, plane.APIAddress)}
		})
	}
	probes.Wait()
	return planes, servers, err
}

func (a access) view(ctx context.Context) (v view, err error) {
	if v.planes, v.servers, err = a.apiServers(ctx); err != nil || a.etcdCA == nil {
		return v, err
	}
	var urls []string
	if a.ownEtcd != "" {
		urls = append(urls, a.ownEtcd)
	}
	for _, plane := range v.planes {
		if plane.EtcdURL != "" && plane.EtcdURL != a.ownEtcd {
			urls = append(urls, plane.EtcdURL)
		}
	}
	if v.etcd, err = etcd.New(a.machine, urls, a.etcdCA, a.etcdClient); err == nil {
		v.members, err = v.etcd.Members(ctx)
	}
	return v, err
}

func runsMember(plane kube.ControlPlane, member etcd.Member) bool {
	client, _ := url.Parse(plane.EtcdURL)
	return plane.Name == member.Name || client != nil && client.Hostname() == member.Host
}

// readyServers are the addresses of the API servers that answer. One without
// an etcd member is left out: after a restore it may serve the old data.
func (v view) readyServers() (addresses []string) {
	for i, plane := range v.planes {
		ours := v.etcd == nil || slices.ContainsFunc(v.members, func(member etcd.Member) bool { return runsMember(plane, member) })
		if ours && !v.servers[i].Version.IsZero() {
			addresses = append(addresses, plane.APIAddress)
		}
	}
	return addresses
}

// isOwn reports whether an etcd member is the one whose data this node holds. A learner has no name until
// it has run, so data beside a nameless one may be that of an earlier learner at the same address.
func (s *step) isOwn(member etcd.Member) bool {
	neverRan := member.Learner && member.Name == ""
	return s.Disk.EtcdData == machine.Yes && !neverRan && s.machine.HasAddress(member.Host)
}

func (s *step) peers(v view) []plan.Peer {
	var peers []plan.Peer
	if v.etcd == nil {
		for _, server := range v.servers {
			peers = append(peers, plan.Peer{Name: server.Node, Healthy: !server.Version.IsZero(), Self: server.Node == s.name()})
		}
	}
	for _, member := range v.members {
		if member.Learner {
			continue
		}
		peer := plan.Peer{Name: cmp.Or(member.Name, member.Host), Healthy: member.Healthy, Self: s.isOwn(member)}
		for i, plane := range v.planes {
			if runsMember(plane, member) {
				peer.Healthy = peer.Healthy && !v.servers[i].Version.IsZero()
			}
		}
		peers = append(peers, peer)
	}
	return peers
}

// exclusively runs work under the Lease, if the cluster's health allows it. Otherwise it returns why not, as a decision.
func (s *step) exclusively(ctx context.Context, admin access, may func([]plan.Peer) *api.Decision, work func(context.Context) error) error {
	check := func(ctx context.Context) (view, error) {
		v, err := admin.view(ctx)
		if err != nil {
			return v, api.Wait(plan.ClusterUnhealthy, "Cannot check the control planes' health: %v. If this lasts, see `status` on the others.", err)
		}
		if refusal := may(s.peers(v)); refusal != nil {
			return v, refusal
		}
		return v, nil
	}
	holder := cmp.Or(s.holder, s.name())
	// A holder's own restarts look like ill health, so name the holder first.
	if err := s.lock.Free(ctx, admin.client, holder); err != nil {
		return lockError(err)
	}
	// Checked before, so that waiting writes nothing.
	if _, err := check(ctx); err != nil {
		return err
	}
	held, release, err := s.lock.Try(ctx, admin.client, holder)
	if err != nil {
		return lockError(err)
	}
	defer release()
	// And after, because an expired Lease does not prove that its holder has stopped.
	v, err := check(held)
	if err != nil {
		return err
	}
	if plan.Indispensable(s.peers(v), v.etcd == nil) {
		s.lock.OutlastOutages()
	}
	// The Lease must be renewed while this node's API server restarts, and the endpoint may be this node.
	for _, address := range v.readyServers() {
		admin.client.Also(address)
	}
	err = work(held)
	if cause := context.Cause(held); err != nil && errors.Is(cause, kube.ErrLeaseLost) && !errors.Is(err, cause) {
		return fmt.Errorf("%w (%w)", cause, err)
	}
	return err
}

func lockError(err error) error {
	if held, ok := errors.AsType[*kube.HeldError](err); ok {
		return api.Wait(plan.LockHeld, "Control planes change one at a time, and it is %s's turn.", held.Holder)
	}
	return api.Wait(plan.ClusterUnreachable, "Cannot reach the control planes' Lease: %v.", err)
}

// turnLimit is how long a command waits for its turn.
const turnLimit = 5 * time.Minute

// whileWaiting has a command try again for as long as it must wait for one of reasons. The service's loop does that by itself.
func (s *step) whileWaiting(ctx context.Context, try func(context.Context) error, reasons ...api.Reason) error {
	var said string
	// The limit is for getting a turn, not for taking it.
	return retry.Until(ctx, turnLimit, 2*time.Second, func(context.Context) error {
		err := try(ctx)
		wait, _ := errors.AsType[*api.Decision](err)
		if err != nil && (wait == nil || !slices.Contains(reasons, wait.Reason)) {
			return retry.Stop(err)
		}
		if wait != nil && wait.Message != said {
			said = wait.Message
			s.progress(said)
		}
		return err
	})
}
