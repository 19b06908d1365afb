package addons

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/builtin"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/driver/kube"
)

// refusal is why the cluster cannot take a built-in add-on. Any other error of a vetting may pass.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// vetting compares a built-in add-on with the cluster, before it is applied or changed.
type vetting struct {
	*concern.Node
	client *kube.Client
	// others are the node's add-ons.
	others []Addon
}

func (v vetting) check(ctx context.Context, name string) error {
	switch name {
	case builtin.Network:
		return v.network(ctx)
	case builtin.Storage:
		return v.unclaimed(ctx, "/apis/storage.k8s.io/v1/storageclasses/local-path", "a StorageClass local-path", "storage")
	}
	return v.loadBalancer(ctx)
}

// unclaimed refuses to take over what the user has installed.
func (v vetting) unclaimed(ctx context.Context, path, what, section string) error {
	foreign, err := newServer(v.client).isForeign(ctx, path)
	if err == nil && foreign {
		return refuse("the cluster has %s already; remove that, or the %s section", what, section)
	}
	return err
}

func (v vetting) network(ctx context.Context) error {
	if _, err := kube.Get[json.RawMessage](ctx, v.client, "/apis/apps/v1/namespaces/kairos-network/daemonsets/flannel"); !kube.Is(err, http.StatusNotFound) {
		return err
	}
	other, err := v.otherCNI(ctx)
	switch {
	case err != nil:
		return err
	case other != "":
		return refuse("the cluster has another CNI, from %s; write network: {cni: none}, or remove that CNI and its files in %s on every node", other, paths.CNI)
	case podSubnetOf(v.Node) != "":
		return nil
	case v.Config.Kubeadm.Cluster.Text("networking", "podSubnet") != "":
		return errors.New("the cluster does not have this file's podSubnet yet")
	}
	return refuse("the cluster has no pod range; set clusterConfiguration.networking.podSubnet")
}

func (v vetting) otherCNI(ctx context.Context) (string, error) {
	for _, addon := range v.others {
		if objects, _ := manifest.Parse(addon.text); addon.Name != builtin.Network && slices.ContainsFunc(objects, manifest.Object.IsCNI) {
			return "the add-on " + addon.String(), nil
		}
	}
	sets, err := kube.Get[struct{ Items []json.RawMessage }](ctx, v.client, "/apis/apps/v1/daemonsets")
	for _, item := range sets.Items {
		var head struct {
			Metadata struct{ Namespace, Name string }
		}
		_ = json.Unmarshal(item, &head) // The API server has written it.
		set := manifest.Object{Ref: manifest.Ref{APIVersion: "apps/v1", Kind: "DaemonSet", Namespace: head.Metadata.Namespace, Name: head.Metadata.Name}, JSON: item}
		if set.IsCNI() {
			return "the " + set.String(), nil
		}
	}
	for _, file := range cniFiles(v.Node) {
		// Podman's package brings one that is not for Kubernetes.
		if file != paths.FlannelCNI && !manifest.IsChainedPlugin(file) && !strings.Contains(file, "podman") {
			return file, nil
		}
	}
	return "", err
}

// cniFiles are in the order in which containerd would take them.
func cniFiles(n *concern.Node) []string {
	return slices.DeleteFunc(n.Disk.Glob(paths.CNI+"/*"), func(file string) bool {
		return !slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(file))
	})
}

func podSubnetOf(n *concern.Node) string {
	return n.Cluster.Live.Cluster.Text("networking", "podSubnet")
}

// loadBalancer finds what a file does not show: other nodes' addresses, the endpoint's, and the cluster's own ranges.
func (v vetting) loadBalancer(ctx context.Context) error {
	balancer := v.Config.LoadBalancer
	var clash string
	claim := func(text, whose string) {
		if address, err := netip.ParseAddr(text); err == nil && balancer.Has(address) {
			clash = fmt.Sprintf("%s, which is %s's", address, whose)
		}
	}
	if err := v.client.EachNode(ctx, func(node corev1.Node) {
		for _, address := range node.Status.Addresses {
			claim(address.Address, "the node "+node.Name)
		}
	}); err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	endpoints, _ := v.Network.Lookup(brief, v.Endpoint().Host)
	for _, address := range endpoints {
		claim(address, "the endpoint")
	}
	for _, key := range []string{"podSubnet", "serviceSubnet"} {
		for _, r := range domain.Ranges(v.Cluster.Live.Cluster.Text("networking", key)) {
			if slices.ContainsFunc(balancer.Addresses, domain.RangeOf(r).Overlaps) {
				clash = fmt.Sprintf("a part of the cluster's %s %s", key, r)
			}
		}
	}
	if clash != "" {
		return refuse("loadBalancer.addresses has %s; choose addresses that nothing else has", clash)
	}
	return v.unclaimed(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ipaddresspools.metallb.io", "MetalLB's CRDs", "loadBalancer")
}
