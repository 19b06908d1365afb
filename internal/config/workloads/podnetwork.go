package workloads

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/upstream"
)

// networkPlugins have the pod range in their own manifests too. Each pattern finds it in an object's JSON.
var networkPlugins = []struct {
	name, mark string
	pattern    string
	// fromNodes says that it uses the ranges which the Nodes get from podSubnet, so that its own must hold all of those.
	fromNodes bool
}{
	{"Flannel", "net-conf.json", `\\"(?:IPv6)?Network\\"(?:\s|\\[nt])*:(?:\s|\\[nt])*\\"([^\\]+)`, true},
	{"Calico", "POOL_CIDR", `"CALICO_IPV[46]POOL_CIDR","value":"([^"]+)`, false},
	{"Calico", `"calicoNetwork"`, `"cidr":"([^"]+)`, false},
	{"Calico", `"kind":"IPPool"`, `"cidr":"([^"]+)`, false},
	{"Cilium", "cluster-pool-ipv", `"cluster-pool-ipv[46]-cidr":"([^" ]+)`, false},
}

// checkPodNetwork compares the ranges in one of an add-on's objects with the cluster's.
func (l checker) checkPodNetwork(addon *reading.Entry, object string) {
	subnet := l.Config.Get(upstream.ClusterSection, "networking", "podSubnet")
	if subnet == nil && l.Role != domain.RoleInit || subnet != nil && subnet.Refused {
		return
	}
	pods := domain.Ranges(subnet.Text())
	for _, plugin := range networkPlugins {
		if !strings.Contains(object, plugin.mark) || strings.Contains(object, `"disabled":true`) {
			continue
		}
		for _, match := range regexp.MustCompile(plugin.pattern).FindAllStringSubmatch(object, -1) {
			own, err := netip.ParsePrefix(match[1])
			i := slices.IndexFunc(pods, func(r netip.Prefix) bool { return r.Addr().Is4() == own.Addr().Is4() })
			switch {
			case err != nil:
			case i < 0 && plugin.fromNodes:
				l.Warn(addon, fmt.Sprintf("%s exits on a node without a range, and podSubnet has none like its %s", plugin.name, own), "set networking.podSubnet to that")
			case i >= 0 && (!own.Overlaps(pods[i]) || plugin.fromNodes && own.Bits() > pods[i].Bits()):
				l.Warn(addon, fmt.Sprintf("%s has the range %s, and podSubnet is %s, so pods would have no network that works", plugin.name, own, pods[i]), "write the same in both")
			}
		}
	}
}
