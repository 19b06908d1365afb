package addons

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/builtin"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/fakeapi"
)

func TestWhatKeepsABuiltinAddonOut(t *testing.T) {
	cniSet := func(name string) string {
		return "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: " + name + ", namespace: x}, spec: {template: {spec: {volumes: [{hostPath: {path: /etc/cni/net.d}}]}}}}"
	}
	const sets = "/apis/apps/v1/namespaces/x/daemonsets/a"
	for _, tt := range []struct{ name, addon, at, object, file, ownAddon, podSubnet, want string }{
		{name: "a plain cluster", addon: builtin.Network, podSubnet: "10.244.0.0/16", file: "87-podman-bridge.conflist", at: sets, object: cniSet("multus")},
		{name: "a DaemonSet", addon: builtin.Network, at: sets, object: cniSet("calico-node"), want: "another CNI, from the DaemonSet x/calico-node"},
		{name: "a file", addon: builtin.Network, file: "10-calico.conflist", want: "another CNI, from /etc/cni/net.d/10-calico.conflist"},
		{name: "an add-on that comes with it", addon: builtin.Network, ownAddon: cniSet("net"), want: "another CNI, from the add-on own"},
		{name: "no range", addon: builtin.Network, want: "no pod range"},
		{name: "a user's class", addon: builtin.Storage, at: "/apis/storage.k8s.io/v1/storageclasses/local-path", object: "{}", want: "StorageClass local-path already"},
		{name: "our own class", addon: builtin.Storage, at: "/apis/storage.k8s.io/v1/storageclasses/local-path", object: "metadata: {managedFields: [{manager: kairos-kubeadm/builtin/storage}]}"},
		{name: "another add-on's class", addon: builtin.Storage, at: "/apis/storage.k8s.io/v1/storageclasses/local-path",
			object: "metadata: {annotations: {" + createdMark + ": 'true'}, managedFields: [{manager: kairos-kubeadm/volumes}]}", want: "StorageClass local-path already"},
		{name: "another default", addon: builtin.Storage, at: "/apis/storage.k8s.io/v1/storageclasses/ceph",
			object: "metadata: {name: ceph, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}", want: "default StorageClass is ceph"},
		{name: "free addresses", addon: builtin.LoadBalancer, podSubnet: "10.244.0.0/16"},
		{name: "a node's address", addon: builtin.LoadBalancer, at: "/api/v1/nodes/w", object: "{metadata: {name: w}, status: {addresses: [{address: 192.0.2.205}]}}", want: "the node w's"},
		{name: "the cluster's range", addon: builtin.LoadBalancer, podSubnet: "192.0.0.0/16", want: "podSubnet 192.0.0.0/16"},
		{name: "a user's MetalLB", addon: builtin.LoadBalancer, at: "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ipaddresspools.metallb.io", object: "{}", want: "ipaddresspools.metallb.io already"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c, root := newCluster(t), t.TempDir()
			if tt.at != "" {
				var object domain.Document
				if err := yaml.Unmarshal([]byte(tt.object), &object); err != nil {
					t.Fatal(err)
				}
				fakeapi.Put(&c.Server, tt.at, object)
			}
			if err := errors.Join(os.MkdirAll(root+"/etc/cni/net.d", 0o700), os.WriteFile(root+"/etc/cni/net.d/"+cmp.Or(tt.file, "README"), nil, 0o600)); err != nil {
				t.Fatal(err)
			}
			n := &concern.Node{Machine: linux.Machine}
			n.Disk = linux.Under(root)
			r, _ := domain.ParseAddressRange("192.0.2.200-192.0.2.210")
			n.Config = domain.ClusterContext{Endpoint: domain.Endpoint{Host: "127.0.0.1"}, Storage: &domain.Storage{}, LoadBalancer: &domain.LoadBalancer{Addresses: []domain.AddressRange{r}}}
			n.Cluster.Live.Cluster = domain.Document{"networking": map[string]any{"podSubnet": tt.podSubnet}}
			v := vetting{n, c.client, []Addon{{Name: "own", text: tt.ownAddon}}}
			err := v.check(t.Context(), tt.addon)
			if _, refused := errors.AsType[refusal](err); refused != (tt.want != "") || (err == nil) != (tt.want == "") || !strings.Contains(fmt.Sprint(err), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
			// A cluster that does not answer neither passes nor is refused.
			c.Intercept(fakeapi.RefuseAll(http.StatusForbidden))
			err = v.check(t.Context(), tt.addon)
			if _, refused := errors.AsType[refusal](err); refused || err == nil {
				t.Errorf("without an answer: %v", err)
			}
		})
	}
}

func TestAMachineThatDoesNotFitIsBlocked(t *testing.T) {
	var p engine.Plan
	Fit{VolatilePath: "/var/volumes", TakenAddress: "192.0.2.205", NoPolicies: true}.decide(&p)
	if all := p.Status.Concerns; len(all) != 2 || all[0].Reason != VolumesNotKept || all[1].Reason != LoadBalancerClash || len(p.Status.Notes) != 1 {
		t.Errorf("got %+v", p.Status)
	}
}

func TestAFallbackTakesNoBuiltinAddonBack(t *testing.T) {
	c, n := newCluster(t), &Node{}
	run := func(edition, text string) Progress {
		t.Helper()
		n.Addons = []Addon{builtinAddon(builtin.Storage, objects("v1 ConfigMap "+text), edition)}
		if err := n.Apply(t.Context(), c.client); err != nil {
			t.Fatal(err)
		}
		facts, seen, err := n.Observe(t.Context(), c.client)
		if n.Seen = seen; err != nil {
			t.Fatal(err)
		}
		return facts
	}
	// The settings go back, and then the program goes forth.
	for _, step := range [][2]string{{"old", "a"}, {"old", "b"}, {"old", "a"}, {"new", "c"}} {
		if got := run(step[0], step[1]); len(got.Applied) != 1 {
			t.Fatalf("%s gives %+v", step, got)
		}
	}
	if got := run("old", "a"); len(got.Overruled) != 1 || strings.Join(c.writes, " ") != "a b -a a -b c -a" {
		t.Errorf("got %+v, after the writes %q", got, c.writes)
	}
}
