//go:build e2e

package e2e

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/slots"
)

// TestUpdate has a stick in the worker take a site through two minors. A control plane loses its power while it has no active image.
func TestUpdate(t *testing.T) {
	const serial, oldest = 7, "1.32.3"
	c := newCluster(t, lab.BalancerHost)
	cp1, cp2, cp3 := c.add("cp1", roleInit, oldest), c.add("cp2", roleControlPlane, oldest), c.add("cp3", roleControlPlane, oldest)
	worker := c.add("worker1", roleWorker, oldest)
	all := []*node{cp1, cp2, cp3, worker}
	for _, n := range all {
		n.Image.Version = "v1"
	}
	p := c.newPublisher()
	p.takeUpdates(all)
	stick := c.stickWith(p.build(updateFile{
		serial: serial, configs: p.configs(all, newLabel),
		images: []lab.Image{{Kubernetes: previous, Version: "v2"}, {Kubernetes: current, Version: "v3"}},
	}))
	c.fetchReleases(previous, current)
	c.powerOn(all...)
	c.settle(all...)
	checkData := cp1.plantData()
	client, server := cp1.deploy("client", worker), cp1.deploy("server", cp2)
	client.checkReaches(server)
	writes, seen := cp1.keepWriting(cp1.api().Balanced()), watchRollout(all)

	cp2.sh("touch " + slots.Hold)
	c.must(worker.Plug(stick))
	cp2.cutPowerInUpgrade()
	writes.more()
	c.powerOn(cp2)
	cp1.waitUpdate(serial, "Applied")
	c.settle(all...)

	seen.stop()
	seen.checkOneDownAtATime()
	seen.checkImageCameFirst(previous)
	seen.checkImageCameFirst(current)
	writes.more()
	if writes.checkNoneLost(cp1); writes.count() < writes.attempts/2 {
		t.Fatal("the cluster refused most writes")
	}
	c.checkVersions(current, all...)
	c.checkEtcd(cp1, cp2, cp3)
	checkData(cp1)
	client.checkReaches(server)
	for _, n := range all {
		status := n.waitUpdate(serial, "Applied")
		c.equal("the file that "+n.Name+" has applied", status.Applied, int64(serial))
		c.equal("the image of "+n.Name, status.Image, "v3")
		c.equal("the boots of "+n.Name, n.bootedImages(), map[bool]string{false: "v1, v2, v3", true: "v1, v1 (passive), v2, v3"}[n == cp2])
		c.equal(n.Name+" has the new label", n.hasNewLabel(cp1), true)
		c.equal(n.Name+" is cordoned", n.object(cp1).Spec.Unschedulable, false)
	}
}

// rolloutWatch sees a rollout from outside. What it has seen is read only after stop.
type rolloutWatch struct {
	c        *cluster
	machines []*watched
	stop     func()
}

type watched struct {
	*node
	// back is when it first served in each boot, by that boot's start.
	back map[time.Time]time.Time
	// served is when its API server first answered with each version.
	served map[string]time.Time
}

// watchRollout wants a control plane first.
func watchRollout(nodes []*node) *rolloutWatch {
	c := nodes[0].c
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.ctx)
	var running sync.WaitGroup
	w := &rolloutWatch{c: c, stop: func() { cancel(); running.Wait() }}
	c.t.Cleanup(w.stop)
	api := nodes[0].api()
	for _, n := range nodes {
		m := &watched{node: n, back: map[time.Time]time.Time{}, served: map[string]time.Time{}}
		w.machines = append(w.machines, m)
		running.Go(func() {
			for tick := time.Tick(time.Second); ctx.Err() == nil; <-tick {
				m.sample(ctx, api)
			}
		})
	}
	return w
}

func (m *watched) sample(ctx context.Context, api *lab.API) {
	boot, own := m.Booted().From, api.At(m.Address.String())
	if m.role != roleWorker {
		var version versionInfo
		if own.Get(ctx, "/version", &version) != nil {
			return
		}
		if v := release(version.GitVersion); m.served[v].IsZero() {
			m.served[v] = time.Now()
		}
	}
	if !m.back[boot].IsZero() || m.role != roleWorker && own.Get(ctx, "/readyz", nil) != nil {
		return
	}
	var object corev1.Node
	id, err := m.try(bootID)
	if err == nil && api.Balanced().Get(ctx, "/api/v1/nodes/"+m.Name, &object) == nil && object.Status.NodeInfo.BootID == id && kube.NotReady(object) == "" {
		m.back[boot] = time.Now()
	}
}

// checkOneDownAtATime counts a machine as down from the end of a boot until its Node and its API server are ready in a later one.
func (w *rolloutWatch) checkOneDownAtATime() {
	w.c.t.Helper()
	type outage struct {
		name        string
		from, until time.Time
	}
	var outages []outage
	for _, m := range w.machines {
		var since time.Time
		for _, boot := range m.Boots() {
			if back := m.back[boot.From]; !back.IsZero() && !since.IsZero() {
				outages, since = append(outages, outage{m.Name, since, back}), time.Time{}
			}
			if since.IsZero() {
				since = boot.Until
			}
		}
		w.c.equal(m.Name+" was seen to come back", since.IsZero(), true)
	}
	slices.SortFunc(outages, func(a, b outage) int { return a.from.Compare(b.from) })
	for i, o := range outages {
		w.c.lab.Logf("%s was down at %s for %s", o.name, o.from.Format(time.TimeOnly), o.until.Sub(o.from).Round(time.Second))
		if i > 0 && o.from.Before(outages[i-1].until) {
			w.c.t.Fatalf("%s went down before %s was back", o.name, outages[i-1].name)
		}
	}
}

// checkImageCameFirst fails if an API server ran a version before every machine served on the image with it.
func (w *rolloutWatch) checkImageCameFirst(version string) {
	w.c.t.Helper()
	for _, m := range w.machines {
		boots := m.Boots()
		i := slices.IndexFunc(boots, func(b lab.Boot) bool { return b.Image.Kubernetes == version && !m.back[b.From].IsZero() })
		if i < 0 {
			w.c.t.Fatalf("%s never served on the image with %s", m.Name, version)
		}
		for _, cp := range w.machines {
			// One that was never seen with it fails too.
			if served, back := cp.served[version], m.back[boots[i].From]; cp.role != roleWorker && served.Before(back) {
				w.c.t.Fatalf("the API server of %s ran %s at %s, and %s had that image only at %s", cp.Name, version, served, m.Name, back)
			}
		}
	}
}
