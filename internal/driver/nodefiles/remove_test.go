package nodefiles

import (
	"maps"
	"slices"
	"testing"

	"kairos-kubeadm/internal/base/paths"
)

func TestSetAsideLosesNothing(t *testing.T) {
	before := tree{caCert: "given", caKey: "key", apiServer: "pod", usersPod: "vip", database: "data", paths.KubeletPKI + "/kubelet.key": "kubelet"}
	f := nodeWith(t, before)
	names := append(f.Own([]string{caCert}), f.KubeletKeys()...)
	// Twice, as after a power cut.
	must(t, f.SetAside(names, true), f.SetAside(names, true))

	after := treeOf(t, f)
	for name := range before {
		if _, stayed := after[name]; stayed != (name == caCert || name == usersPod) {
			t.Errorf("%s stayed: %v", name, stayed)
		}
	}
	if !slices.Equal(slices.Sorted(maps.Values(after)), slices.Sorted(maps.Values(before))) {
		t.Errorf("the node has %q", after)
	}
}

func TestSetAsideLeavesEtcdUnlessAsked(t *testing.T) {
	f := nodeWith(t, tree{database: "data"})
	must(t, f.SetAside(nil, false))
	wantTree(t, f, tree{database: "data"})
}

func TestDeleteKeepsTheUsersFiles(t *testing.T) {
	users := tree{
		caCert: "given", usersPod: "vip", paths.Kubernetes + "/audit.yaml": "policy", paths.PKI + "/oidc.crt": "ca",
		paths.Kubelet + "/config.json": "registry login", paths.EtcdData + "/backup.db": "backup",
	}
	f := nodeWith(t, users)
	tree{
		caKey: "", apiServer: "", database: "", paths.EtcdData + "/set-aside-1/db": "", paths.KubeletKubeconfig: "", paths.KubeletClientCert: "",
		paths.Kubelet + "/pods/a/secret": "", paths.Snapshots + "/a.db": "", paths.SetAside + "/1/ca.key": "", paths.Checkpoint + caKey: "",
	}.writeTo(t, f)
	must(t, f.Delete([]string{caCert}), f.Delete([]string{caCert}))
	wantTree(t, f, users)
}

func TestDeleteLeavesAnEtcdThatIsNotTheNodes(t *testing.T) {
	others := tree{database: "data", "/member/a": "not etcd's"}
	f := nodeWith(t, others)
	f.Layout.EtcdDir = ""
	must(t, f.Delete(nil))
	wantTree(t, f, others)
}
