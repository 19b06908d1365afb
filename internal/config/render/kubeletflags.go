package render

import (
	"strconv"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/catalog"
)

// DroppedKubeletFlag reports whether an earlier kubelet took a flag, and this version's would not start with it.
func DroppedKubeletFlag(name string, v domain.Version) bool {
	return catalog.Kubelet.Look(catalog.Flag, name, min(v.Minor, catalog.Kubelet.Newest())).Last > 0
}

// shutsDownGracefully is false if the section or the node's flag switches that gate off. The kubelet then takes no grace period.
func shutsDownGracefully(c domain.ClusterContext) bool {
	gates := map[string]bool{}
	given, _ := c.Kubeadm.Kubelet.Get("featureGates").(map[string]any)
	for name, on := range given {
		gates[name] = on == true
	}
	args, _ := c.NodeDocument().Get("nodeRegistration", "kubeletExtraArgs").([]any)
	for _, item := range args {
		if arg, _ := item.(map[string]any); strings.ReplaceAll(domain.Document(arg).Text("name"), "_", "-") == "feature-gates" {
			for gate := range strings.SplitSeq(domain.Document(arg).Text("value"), ",") {
				name, on, _ := strings.Cut(gate, "=")
				gates[name], _ = strconv.ParseBool(on)
			}
		}
	}
	for _, name := range []string{"GracefulNodeShutdown", "AllBeta"} {
		if on, found := gates[name]; found {
			return on
		}
	}
	return true
}
