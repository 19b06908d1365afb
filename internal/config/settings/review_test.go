package settings

import (
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
)

// file is a control plane's cloud-config with the documents cluster, init, kubelet and kubeProxy.
func file(documents string) domain.ClusterContext {
	all := parse(documents)
	section := func(name string) domain.Document {
		document, _ := all[name].(map[string]any)
		return document
	}
	return domain.ClusterContext{
		Role: domain.RoleInit, Token: "a-secret", Endpoint: domain.Endpoint{Host: "192.0.2.10", Port: 6443},
		Kubeadm: domain.Documents{Cluster: section("cluster"), Init: section("init"), Kubelet: section("kubelet"), KubeProxy: section("kubeProxy")},
	}
}

func argument(name, value string) string {
	return "cluster: {apiServer: {extraArgs: [{name: " + name + ", value: " + value + "}]}}"
}

// cluster does with reviews what the service does, and keeps the outcome.
type cluster struct {
	*testing.T
	version domain.Version
	live    Shared
	history History
}

type member struct {
	*cluster
	in Input
}

func found(t *testing.T, minor int, documents string) *cluster {
	t.Helper()
	c := &cluster{T: t, version: domain.Version{Major: 1, Minor: minor}}
	var err error
	if c.live, err = (Input{Version: c.version}).render(file(documents)); err != nil {
		t.Fatal(err)
	}
	c.live.KubeProxy = domain.Document{"mode": ""}
	return c
}

func (c *cluster) join(documents string) *member {
	return &member{c, Input{Accepted: file(documents), Generation: c.history.Generation, Applied: Node{Cluster: c.live.Cluster, Kubelet: c.live.Kubelet}}}
}

func (m *member) review(file domain.ClusterContext) Review {
	m.Helper()
	m.in.Version, m.in.File, m.in.Live, m.in.History = m.version, file, m.live, m.history
	review, err := Compare(m.in)
	if err != nil {
		m.Fatal(err)
	}
	return review
}

// apply also checks that the node is settled afterwards.
func (m *member) apply(documents string) Review {
	m.Helper()
	review := m.review(file(documents))
	if len(review.Refused) > 0 {
		return review
	}
	if review.Publish != nil {
		m.live, m.history = *review.Publish, m.history.With(review.File)
	}
	m.in.Accepted, m.in.Applied, m.in.Generation, m.in.Adopted = review.File, review.Target, review.Generation, false
	if again := m.review(review.File); again.Publish != nil || len(again.Changes) > 0 {
		m.Errorf("not settled after %s: %v", documents, again.Changes)
	}
	return review
}

func (c *cluster) wantArgument(name, want string) {
	c.Helper()
	got := c.live.Cluster.Text("apiServer", "extraArgs", name)
	list, _ := c.live.Cluster.Get("apiServer", "extraArgs").([]any)
	for _, entry := range byName(list)[name] {
		got += domain.Document{"entry": entry}.Text("entry", "value")
	}
	if got != want {
		c.Errorf("the cluster has %s=%q, want %q", name, got, want)
	}
}

func inBothFormats(t *testing.T, test func(t *testing.T, minor int)) {
	t.Helper()
	t.Run("v1beta3", func(t *testing.T) { test(t, 30) })
	t.Run("v1beta4", func(t *testing.T) { test(t, 34) })
}

func TestStaleFileNeverOverwrites(t *testing.T) {
	inBothFormats(t, func(t *testing.T, minor int) {
		first, second, third := argument("v", "first"), argument("v", "second"), argument("v", "third")
		c := found(t, minor, first)
		a, b := c.join(first), c.join(first)
		a.apply(second)
		a.apply(third)
		if review := b.apply(first); !Reached(review.Changes, part.APIServer) || len(review.Overruled) != 1 {
			t.Errorf("the stale node changes %v and is told of %q", review.Changes, review.Overruled)
		}
		c.wantArgument("v", "third")
		// A file that was on its way to this node while the cluster moved on.
		b.apply(second)
		c.wantArgument("v", "third")
	})
}

func TestDeliberateRevertTakesEffect(t *testing.T) {
	inBothFormats(t, func(t *testing.T, minor int) {
		c := found(t, minor, "{}")
		a := c.join("{}")
		for _, value := range []string{"first", "second", "first", "second"} {
			a.apply(argument("v", value))
			c.wantArgument("v", value)
		}
		a.apply("{}")
		c.wantArgument("v", "")
	})
}

func TestSparseFileKeepsOthersEntries(t *testing.T) {
	inBothFormats(t, func(t *testing.T, minor int) {
		c := found(t, minor, argument("theirs", "kept"))
		c.join("{}").apply(argument("mine", "added"))
		c.wantArgument("theirs", "kept")
		c.wantArgument("mine", "added")
	})
}

func TestOnlyTheFirstAdoptedControlPlaneSpeaksForTheCluster(t *testing.T) {
	inBothFormats(t, func(t *testing.T, minor int) {
		c := found(t, minor, argument("by-hand", "kept"))
		for _, value := range []string{"first", "second"} {
			m := c.join(argument("v", value))
			m.in.Adopted = true
			m.apply(argument("v", value))
		}
		c.wantArgument("by-hand", "kept")
		c.wantArgument("v", "first")
	})
}

func TestOnlyTheAffectedComponentIsReached(t *testing.T) {
	const args = "{extraArgs: [{name: a, value: b}]}"
	inBothFormats(t, func(t *testing.T, minor int) {
		for documents, want := range map[string]part.Name{
			"cluster: {apiServer: " + args + "}":                                             part.APIServer,
			"cluster: {apiServer: {extraVolumes: [{name: a, hostPath: /a, mountPath: /a}]}}": part.APIServer,
			"cluster: {apiServer: {certSANs: [api.example]}}":                                part.APIServerCertificate,
			"cluster: {controllerManager: " + args + "}":                                     part.ControllerManager,
			"cluster: {scheduler: " + args + "}":                                             part.Scheduler,
			"cluster: {etcd: {local: " + args + "}}":                                         part.Etcd,
			"cluster: {etcd: {local: {peerCertSANs: [etcd.example]}}}":                       part.EtcdCertificates,
			"kubelet: {maxPods: 50}":                                                         part.Kubelet,
			"init: {nodeRegistration: {kubeletExtraArgs: [{name: v, value: b}]}}":            part.Kubelet,
			"kubeProxy: {mode: nftables}":                                                    part.KubeProxy,
		} {
			changes := found(t, minor, "{}").join("{}").apply(documents).Changes
			if len(changes) != 1 || !slices.Equal(changes[0].Reaches, []part.Name{want}) {
				t.Errorf("%s: got %v, want only %s", documents, changes, want)
			}
		}
	})
}

func TestFixedSettingsAreRefused(t *testing.T) {
	const before = "cluster: {networking: {serviceSubnet: 10.100.0.0/16, podSubnet: 10.244.0.0/16}}"
	for after, want := range map[string]string{
		"cluster: {networking: {serviceSubnet: 10.101.0.0/16}}": "clusterConfiguration.networking.serviceSubnet",
		"cluster: {networking: {podSubnet: 10.245.0.0/16}}":     "clusterConfiguration.networking.podSubnet",
		"cluster: {etcd: {external: {endpoints: [a]}}}":         "clusterConfiguration.etcd",
	} {
		if got := found(t, 34, before).join(before).apply(after); !slices.Equal(got.Refused, []string{want}) || got.Publish != nil || got.Changes != nil {
			t.Errorf("%s: got %+v", after, got)
		}
	}
}

func TestWorkerChangesOnlyItsOwnKubelet(t *testing.T) {
	m := found(t, 34, "{}").join("{}")
	m.in.Applied.Cluster, m.in.Patches = nil, map[part.Name]string{part.APIServer: "a hash"}
	worker := file("kubelet: {maxPods: 50}\n" + argument("v", "ignored"))
	worker.Role = domain.RoleWorker
	if got := m.review(worker); got.Publish != nil || len(got.Changes) != 1 || got.Changes[0].String() != "kubeletConfiguration.maxPods: restarts kubelet" {
		t.Errorf("got %+v", got)
	}
}

func TestEtcdsLogCannotBeMoved(t *testing.T) {
	const elsewhere = "cluster: {etcd: {local: {extraArgs: [{name: wal-dir, value: /var/lib/etcd/log}]}}}"
	for _, change := range [][2]string{{"{}", elsewhere}, {elsewhere, "{}"}} {
		if review := found(t, 34, change[0]).join(change[0]).review(file(change[1])); len(review.Refused) != 1 {
			t.Errorf("from %s to %s: got %+v", change[0], change[1], review)
		}
	}
}
