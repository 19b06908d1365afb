package concern

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kubelet"
)

// unusedAddress stands in on a worker, where kubeadm would otherwise insist on a default route to find one.
const unusedAddress = "192.0.2.1:6443"

// PhaseDocuments describe this member to `kubeadm init phase`, which needs no
// API server to write a node's files. kubeletConfig may be nil.
func (n *Node) PhaseDocuments(config domain.ClusterContext, cluster, kubeletConfig domain.Document) (render.Documents, error) {
	if cluster == nil {
		// On a worker, kubeadm would take the lone ca.crt for an external CA that lacks its certificates.
		cluster = domain.Document{
			"apiVersion": render.APIVersion(n.Version), "kind": "ClusterConfiguration",
			"kubernetesVersion": n.Version.String(), "certificatesDir": paths.Run + "/no-certificates",
		}
	}
	address, port, err := net.SplitHostPort(cmp.Or(n.Found.APIAddress, unusedAddress))
	if err != nil {
		return render.Documents{}, err
	}
	// In the stored document's API version, which lags the image's until the upgrade.
	own := domain.Document{
		"apiVersion": cluster.Text("apiVersion"), "kind": "InitConfiguration",
		"localAPIEndpoint": map[string]any{"advertiseAddress": address, "bindPort": json.Number(port)},
		"nodeRegistration": map[string]any{"name": n.Name(), "criSocket": n.Runtime().URL()},
	}
	flags, err := kubelet.ReadFlags(n.Disk, paths.KubeletFlags)
	if err != nil {
		return render.Documents{}, err
	}
	own.Set(argumentsFor(cluster.Text("apiVersion"), n.KubeletFlags(flags, config)), "nodeRegistration", "kubeletExtraArgs")
	patches, err := n.PatchDirectory(config)
	if patches != "" {
		own.Set(patches, "patches", "directory")
	}
	return render.Documents{Init: own, Cluster: cluster, Kubelet: kubeletConfig}, err
}

// KubeletFlags are the present ones with the file's changes made, so that those set by hand survive.
func (n *Node) KubeletFlags(present []kubelet.Flag, config domain.ClusterContext) []kubelet.Flag {
	wanted := settings.KubeletArgs(config)
	flags := slices.DeleteFunc(slices.Clone(present), func(flag kubelet.Flag) bool {
		return wanted[flag.Name] != nil || n.State.Member.Applied.KubeletArgs[flag.Name] != nil
	})
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		for _, value := range wanted[name] {
			flags = append(flags, kubelet.Flag{Name: name, Value: value})
		}
	}
	return KnownFlags(flags, n.Version)
}

// argumentsFor writes flags as a map for v1beta3 and as a list for later versions.
func argumentsFor(apiVersion string, flags []kubelet.Flag) any {
	byName, list := map[string]any{}, []any{}
	for _, flag := range flags {
		byName[flag.Name] = flag.Value
		list = append(list, map[string]any{"name": flag.Name, "value": flag.Value})
	}
	if apiVersion == render.V1Beta3 {
		return byName
	}
	return list
}

// ClusterDocument is the ClusterConfiguration as far as the node knows it without asking the cluster.
func (n *Node) ClusterDocument() domain.Document {
	if member := n.State.Member; member != nil && member.Applied.Cluster != nil {
		return member.Applied.Cluster
	}
	return n.Config.Kubeadm.Cluster
}

// FoundSettings are the node's own settings as kubeadm has left them.
func (n *Node) FoundSettings() settings.Node {
	found := settings.Node{KubeletArgs: settings.KubeletArgs(n.Config), Patches: n.HashPatches(UserPatches(n.Config))}
	flags, _ := kubelet.ReadFlags(n.Disk, paths.KubeletFlags) // Those that are not found are applied once more.
	for name, values := range found.KubeletArgs {
		if slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(flags, kubelet.Flag{Name: name, Value: value}) }) {
			delete(found.KubeletArgs, name)
		}
	}
	return found
}

// Phase runs one of `kubeadm init phase`.
func (n *Node) Phase(ctx context.Context, documents render.Documents, phase ...string) error {
	return n.Kubeadm().RunWith(ctx, documents, append([]string{"init", "phase"}, phase...)...)
}
