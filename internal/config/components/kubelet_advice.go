package components

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"path"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/steps"
	"kairos-kubeadm/internal/config/upstream"
)

// advise warns of what the kubelet may start with, and the cluster then not work with.
func (k kubelet) advise() {
	k.adviseOnKernel()
	k.adviseOnCgroups()
	k.adviseOnDNS()
	k.adviseOnPods()
	if s := k.get("serverTLSBootstrap"); s.is(true) {
		k.warn(s, "logs and exec fail until the kubelet's serving certificate is approved, which the control planes do only for the Node's own name and addresses",
			"approve any other with `kubectl certificate approve`")
	}
	if s := k.get("registerNode"); s.is(false) {
		k.warn(s, "kubeadm waits for the Node that the kubelet registers", "remove it")
	}
	if s := k.get("resolvConf"); path.Base(s.value()) == "stub-resolv.conf" {
		k.warn(s, "this file names a resolver on loopback, which in a pod is the pod, so CoreDNS would ask itself and exit", "remove it")
	}
	if address, _ := netip.ParseAddr(k.get("address").value()); address.IsLoopback() {
		k.warn(k.get("address"), "no API server reaches the kubelet there, so logs and exec fail", "remove it")
	}
	if s := k.get("enableServer"); s.is(false) {
		k.warn(s, "logs and exec need the kubelet's server", "remove it")
	}
	socket := settingOf(upstream.NodeSection(k.Block).Get("nodeRegistration", "criSocket"))
	for _, s := range []*setting{socket, k.get("containerRuntimeEndpoint"), k.get("imageServiceEndpoint")} {
		if s.value() != "" && (!strings.HasSuffix(s.text, "/containerd/containerd.sock") || strings.Contains(s.text, "/k3s/")) {
			k.warn(s, "this is not containerd's socket, and only containerd is started and given the images", "remove it, unless the image runs and fills that runtime itself")
		}
	}
}

// protectedSysctls are what the kubelet insists on, where Linux's own default differs.
var protectedSysctls = []string{"vm.overcommit_memory=1", "kernel.panic=10", "kernel.panic_on_oops=1"}

func (k kubelet) adviseOnKernel() {
	s := k.get("protectKernelDefaults")
	if !s.is(true) {
		return
	}
	missing := slices.DeleteFunc(slices.Clone(protectedSysctls), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		if own := k.Config.Get("node", "sysctls", name); own != nil {
			return own.Text() == value
		}
		return slices.ContainsFunc(steps.All(k.root), func(step *yamltree.Node) bool { return yamltree.TextOf(step.Get("sysctl").Get(name)) == value }) ||
			slices.ContainsFunc(steps.Files(k.root), func(file *yamltree.Node) bool {
				return strings.Contains(yamltree.TextOf(file.Get("path")), "/sysctl.") && slices.Contains(strings.Fields(strings.ReplaceAll(yamltree.TextOf(file.Get("content")), " ", "")), pair)
			})
	})
	if len(missing) > 0 {
		k.warn(s, "the kubelet exits unless the kernel has "+strings.Join(missing, ", "), "add those to node.sysctls on every node, unless the image sets them")
	}
}

func (k kubelet) adviseOnCgroups() {
	if s := k.get("cgroupsPerQOS"); s.is(false) && k.get("cgroupDriver").value() != "cgroupfs" {
		k.warn(s, "without these cgroups the systemd driver can start no pod", "remove it, or set cgroupDriver: cgroupfs")
	}
	// From 1.35, cgroup v1 is ruled out by default.
	if strict := k.get("failCgroupV1"); strict.is(true) || strict == nil && !k.OlderThan(35) {
		return
	}
	for name, value := range map[string]string{"memorySwap.swapBehavior": "LimitedSwap", "singleProcessOOMKill": "false"} {
		if s := k.get(name); s.value() == value {
			k.warn(s, "the kubelet exits with this on a machine with cgroup v1", "see that the image has cgroup v2; from 1.31, say so with failCgroupV1: true")
		}
	}
}

func (k kubelet) adviseOnDNS() {
	dnsDomain := cmp.Or(k.cluster.Get("networking", "dnsDomain").Text(), domain.DefaultDNSDomain)
	if s := k.flags.key("cluster-domain"); s != nil && s.text != dnsDomain && (k.founds || k.founder != nil) {
		k.warn(s, "it differs from the cluster's dnsDomain "+k.Quote(dnsDomain), "remove it, and it follows networking.dnsDomain")
	}
	servers, services := k.get("clusterDNS"), k.serviceRanges()
	if servers == nil || len(services) == 0 || !k.founds && k.founder == nil && k.cluster.Get("networking", "serviceSubnet") == nil {
		return
	}
	dns := render.DNSAddress(services[0])
	// A link-local one is a cache on the node, and without kubeadm's DNS any Service may be the cluster's.
	ownDNS := k.cluster.Get("dns", "disabled").Is(true) || k.skips("addon/coredns")
	if words := servers.words(); len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool {
		address, err := netip.ParseAddr(word)
		return err != nil || address == dns || address.IsLinkLocalUnicast() || ownDNS && services[0].Contains(address)
	}) {
		k.warn(servers, fmt.Sprintf("pods are not sent to the cluster's DNS, which is at %s in the service range %s", dns, services[0]), "remove it, and it follows serviceSubnet")
	}
}

func (k kubelet) adviseOnPods() {
	most := k.field("maxPods")
	for _, r := range k.podRanges() {
		bits, by := k.nodeBits(r)
		// The range's first and last, and the bridge's.
		const reserved = 3
		if addresses := math.Exp2(float64(r.Addr().BitLen()-bits)) - reserved; bits > 0 && most.or(110) > addresses {
			k.warn(k.own(most, by), fmt.Sprintf("maxPods is %v, and a node's /%d of podSubnet has addresses for %v pods", most.or(110), bits, max(0, addresses)),
				"lower maxPods, or give each node a larger range with node-cidr-mask-size, unless the network plugin hands out addresses itself")
		}
	}
}
