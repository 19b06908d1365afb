// Package lab runs machines that boot like Kairos on one Linux host. Each is
// systemd under runc or QEMU, on a bridge that has no uplink. It needs root.
//
// A lab leaves nothing behind, however its process ends, unless Keep was called.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/slots"
	"kairos-kubeadm/tests/lab/subnet"
)

// Name tells apart the labs that may exist on a host.
type Name string

// The labs.
const (
	Test Name = "test"
	Demo Name = "demo"
)

const lockPath = "/run/lock/kairos-kubeadm-lab.lock"

// Lab is a network with nodes on it.
type Lab struct {
	// Patience multiplies the limit of every Wait.
	Patience int

	site   site
	keeper *keeper
	nodes  []*Node
	log    func(format string, args ...any)
	start  time.Time

	images   catalog
	building sync.Mutex // layers are made one at a time

	// The watchers restart nodes until life ends. broken is why one could not.
	watchers sync.WaitGroup
	life     context.Context
	end      context.CancelFunc
	broken   atomic.Pointer[error]
}

// Start waits until no other lab is at work, replaces what is left of an earlier lab of this name, and makes the network.
func Start(ctx context.Context, name Name, log func(format string, args ...any)) (*Lab, error) {
	if err := ensurePrerequisites(ctx, log); err != nil {
		return nil, err
	}
	s, err := siteOf(name)
	if err != nil {
		return nil, err
	}
	lock, err := cache.Lock(ctx, lockPath, func() { log("another lab is at work on this machine; waiting for it") })
	if err != nil {
		return nil, err
	}
	defer lock.Close() // the keeper holds it from here on

	if err := s.remove(ctx); err != nil {
		return nil, err
	}
	k, err := startKeeper(ctx, s, lock)
	if err != nil {
		return nil, errors.Join(err, s.remove(context.WithoutCancel(ctx)))
	}
	l := &Lab{Patience: 1, site: s, keeper: k, log: log, start: time.Now(), images: catalog{images: map[string]Image{}}}
	l.life, l.end = context.WithCancel(context.WithoutCancel(ctx))
	return l, nil
}

// Close removes the nodes, their disks and the network.
func (l *Lab) Close() error {
	l.stopWatching()
	return l.keeper.finish()
}

func (l *Lab) stopWatching() {
	l.end()
	l.watchers.Wait()
}

// Keep leaves everything running after this process ends, until Remove or the next Start of the same name.
func (l *Lab) Keep() error {
	l.stopWatching()
	return l.keeper.tell(orderKeep)
}

// Remove ends a lab that was kept. There need not be one.
func Remove(ctx context.Context, name Name) error {
	s, err := siteOf(name)
	if err != nil {
		return err
	}
	return s.remove(ctx)
}

// Logf reports progress, with the time since the lab started.
func (l *Lab) Logf(format string, args ...any) {
	l.log("[%4.0fs] %s", time.Since(l.start).Seconds(), fmt.Sprintf(format, args...))
}

// AddNode returns a new machine, powered off and with an empty disk. The first gets 192.0.2.11, the next .12, and so on.
func (l *Lab) AddNode(name string, image Image) (*Node, error) {
	addresses := subnet.Nodes(subnet.Hub)
	if len(l.nodes) == len(addresses) {
		return nil, fmt.Errorf("a lab has room for %d nodes", len(addresses))
	}
	n := &Node{Name: name, Address: addresses[len(l.nodes)], Image: image, lab: l, dir: l.site.nodeDir(name)}
	for _, dir := range []string{"root", "oem", "disk", filepath.Join("state", filepath.Dir(slots.Active))} {
		if err := os.MkdirAll(filepath.Join(n.dir, dir), 0o755); err != nil {
			return nil, err
		}
	}
	n.hardware = &container{Node: n}
	l.nodes = append(l.nodes, n)
	return n, nil
}

// AddVM is AddNode for a virtual machine. It reads its cloud-config only when it boots.
func (l *Lab) AddVM(ctx context.Context, name string, image Image) (*Node, error) {
	if err := Need(ctx, l.log, map[string]string{"qemu-system-x86_64": "qemu-system-x86"}); err != nil {
		return nil, err
	}
	n, err := l.AddNode(name, image)
	if err == nil {
		n.hardware = &vm{Node: n}
	}
	return n, err
}

// Balance puts a control plane behind the load balancer at BalancerHost.
func (l *Lab) Balance(n *Node) error { return l.keeper.tell(orderBalance + " " + n.apiAddress()) }

// BalancerHost is an endpoint that outlives any one node.
var BalancerHost = subnet.Hub.String()
