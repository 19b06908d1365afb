package node

import (
	"cmp"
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

// phaseDocuments describe this member to `kubeadm init phase`, which needs no
// API server to write a node's files. kubeletConfig may be nil.
func (s *step) phaseDocuments(config domain.ClusterContext, cluster, kubeletConfig domain.Document) (render.Documents, error) {
	if cluster == nil {
		// On a worker, kubeadm would take the lone ca.crt for an external CA that lacks its certificates.
		cluster = domain.Document{
			"apiVersion": render.APIVersion(s.Version), "kind": "ClusterConfiguration",
			"kubernetesVersion": s.Version.String(), "certificatesDir": paths.Run + "/no-certificates",
		}
	}
	address, port, err := net.SplitHostPort(cmp.Or(s.Disk.APIAddress, unusedAddress))
	if err != nil {
		return render.Documents{}, err
	}
	// In the stored document's API version, which lags the image's until the upgrade.
	own := domain.Document{
		"apiVersion": cluster.Text("apiVersion"), "kind": "InitConfiguration",
		"localAPIEndpoint": map[string]any{"advertiseAddress": address, "bindPort": json.Number(port)},
		"nodeRegistration": map[string]any{"name": s.name(), "criSocket": s.runtime().URL()},
	}
	own.Set(argumentsFor(cluster.Text("apiVersion"), s.kubeletFlags(config)), "nodeRegistration", "kubeletExtraArgs")
	patches, err := s.patchDirectory(config)
	if patches != "" {
		own.Set(patches, "patches", "directory")
	}
	return render.Documents{Init: own, Cluster: cluster, Kubelet: kubeletConfig}, err
}

// kubeletFlags are the present ones with the file's changes made, so that those set by hand survive.
func (s *step) kubeletFlags(config domain.ClusterContext) []kubelet.Flag {
	wanted := settings.KubeletArgs(config)
	flags := slices.DeleteFunc(kubelet.ReadFlags(s.machine.Disk, paths.KubeletFlags), func(flag kubelet.Flag) bool {
		return wanted[flag.Name] != nil || s.State.Member.Applied.KubeletArgs[flag.Name] != nil
	})
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		for _, value := range wanted[name] {
			flags = append(flags, kubelet.Flag{Name: name, Value: value})
		}
	}
	return knownFlags(flags, s.Version)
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
