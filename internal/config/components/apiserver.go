package components

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/catalog"
	"kairos-kubeadm/internal/config/upstream"
)

var apiServerLimits = []limit{
	{"audit-log-maxage", 0, endless, ""}, {"audit-log-maxbackup", 0, endless, ""}, {"audit-log-maxsize", 0, endless, ""},
	{"goaway-chance", 0, 0.02, ""}, {"max-mutating-requests-inflight", 0, endless, ""}, {"max-requests-inflight", 0, endless, ""},
	{"min-request-timeout", 0, endless, ""}, {"request-timeout", 0, endless, "s"}, {"shutdown-delay-duration", 0, endless, "s"},
}

type apiServer struct {
	*staticPod
	// kubelet has the settings of the one on this node.
	kubelet *setting
}

func (c *checker) checkAPIServer(kubelet *setting) {
	mounted := append([]string{c.certificatesDir()}, caDirs...)
	for _, name := range []string{"caFile", "certFile", "keyFile"} {
		if file := c.cluster.Get("etcd", "external", name).Text(); file != "" {
			mounted = append(mounted, path.Dir(file))
		}
	}
	if c.hardened() || c.Config.Get("hardening", "encryptSecrets").Is(true) {
		mounted = append(mounted, domain.HardeningDir)
	}
	p := apiServer{c.staticPod("the API server", "kube-apiserver", c.cluster.Get("apiServer"), c.kubernetes(), catalog.APIServer, mounted...), kubelet}
	p.checkPorts()
	p.checkAuthentication()
	p.checkTrust()
	p.checkAuthorization()
	p.checkAPIs()
	p.checkAdmission()
	p.checkAudit()
	for _, l := range apiServerLimits {
		if !strings.HasPrefix(l.name, "audit-log") || p.get("audit-log-path").given() != nil || c.hardened() {
			p.within(p.get(l.name), l)
		}
	}
	p.within(p.get("service-account-max-token-expiration").given(), limit{low: 3600, high: 1 << 32, unit: "s"})
	if s := p.get("allow-privileged"); s.is(false) {
		p.warn(s, "kube-proxy and most network plugins are privileged", "remove it, and limit other pods with Pod Security admission")
	}
	p.among(p.get("storage-backend"), "etcd3")
	p.among(p.get("endpoint-reconciler-type"), "lease", "master-count", "none")
	p.agrees("service-cluster-ip-range", "serviceSubnet", c.serviceRanges())
	if !c.Config.Get("hardening", "encryptSecrets").Is(true) {
		p.needs(p.get("encryption-provider-config-automatic-reload").given(), domain.EncryptionFlag)
	}
}

func (c *checker) hardened() bool { return c.Config.Get("hardening", "profile").Text() == "cis" }

func (p apiServer) checkPorts() {
	local := upstream.APIEndpointOf(upstream.NodeSection(p.Block))
	bind := settingOf(local.Get("bindPort")).given()
	port := bind.or(domain.DefaultAPIPort)
	p.checkServing(port, "set localAPIEndpoint.bindPort in its place")
	if own := upstream.OwnAddresses(p.Block); port != float64(p.Endpoint.Port) && slices.Contains(own, p.Endpoint.Host) {
		p.Warn(p.Block.Get("control_plane_host"), fmt.Sprintf("this is the node's own address, where its API server has the port %v", port),
			"write that port or set localAPIEndpoint.bindPort, unless a load balancer runs on the node")
	}
	if address, err := netip.ParseAddr(p.get("bind-address").value()); err == nil && address.IsLoopback() && !p.ownProbes {
		p.breaks("neither the kubelet's probes nor any other node would reach the API server", "remove it", p.get("bind-address"), nil)
	} else if err == nil && !address.IsUnspecified() && address.String() != p.Endpoint.Host {
		p.warn(p.get("bind-address"), "every control plane gets this address, and none answers at any other", "remove it, or set it in a patch")
	}
	advertised, services := p.get("advertise-address"), p.serviceRanges()
	if address, err := netip.ParseAddr(advertised.value()); err == nil && !address.IsUnspecified() && len(services) > 0 &&
		address.Unmap().Is4() != services[0].Addr().Is4() && p.get("service-cluster-ip-range") == nil && p.get("endpoint-reconciler-type").value() != "none" {
		p.dies("this address and the first service range are of different IP families", "remove it, or set networking.serviceSubnet", advertised, nil)
	}
	if s := p.get("service-node-port-range").given(); s != nil {
		if ports, err := utilnet.ParsePortRange(s.text); err != nil {
			p.dies(p.Quote(s.text)+" is not a range of ports", "write it like 30000-32767", s)
		} else if ports.Contains(int(port)) {
			p.warn(s, fmt.Sprintf("a Service may take the API server's own port %v", port), "begin the range above the control plane's ports")
		}
	}
}

// checkAPIs looks up the versions in runtime-config.
func (p apiServer) checkAPIs() {
	given := p.get("runtime-config")
	if given == nil {
		return
	}
	items := given.pairs("=").items
	for _, item := range items {
		switch group, rest, _ := strings.Cut(item.name, "/"); group {
		case "api", "v1", "", "apiextensions.k8s.io", "apiregistration.k8s.io":
			// The first are sets and the core. The last two are other modules'.
		default:
			version, _, _ := strings.Cut(rest, "/")
			p.checkName(given, p.kubernetes(), catalog.APIServer, catalog.API, strings.TrimSuffix(group+"/"+version, "/"))
		}
		if slices.Contains([]string{"api/all", "api/ga", "api/v1", "v1"}, item.name) && item.is(false) {
			p.warn(given, "this switches off APIs that kubeadm and the controllers need", "switch off single versions instead")
		}
	}
}

func (p apiServer) checkAdmission() {
	enabled, disabled, old := p.get("enable-admission-plugins"), p.get("disable-admission-plugins"), p.get("admission-control")
	for _, list := range []*setting{enabled, disabled, old} {
		for _, name := range list.words() {
			p.checkName(list, p.kubernetes(), catalog.APIServer, catalog.Plugin, name)
		}
	}
	on := enabled.words()
	if enabled == nil {
		on = []string{"NodeRestriction"}
	}
	if len(old.words()) > 0 && len(on) > 0 {
		p.dies("it cannot be used together with enable-admission-plugins, which kubeadm sets", "use that flag in its place", old, enabled)
	}
	for _, name := range disabled.words() {
		if slices.Contains(on, name) {
			p.dies(p.Quote(name)+" is in enable-admission-plugins too, where kubeadm has NodeRestriction", "take it out of one", disabled, enabled)
		}
	}
	for _, name := range []string{"EventRateLimit", "ImagePolicyWebhook"} {
		if slices.Contains(on, name) && p.get("admission-control-config-file").given() == nil {
			p.dies(name+" has no configuration", "name that in admission-control-config-file", enabled, nil)
		}
	}
	if slices.Contains(on, "AlwaysDeny") {
		p.warn(enabled, "with AlwaysDeny nothing can be written, so kubeadm would not finish", "remove it")
	}
	if slices.Contains(disabled.words(), "ServiceAccount") {
		p.warn(disabled, "without ServiceAccount no pod gets a token, which kube-proxy and CoreDNS need", "leave it on")
	}
	p.keeps(enabled, "NodeRestriction", "a kubelet may change other nodes and their pods")
}

func (p apiServer) checkAudit() {
	log := p.get("audit-log-path").given()
	if log != nil || p.hardened() {
		p.among(p.get("audit-log-format"), "json", "legacy")
		p.among(p.get("audit-log-mode"), "batch", "blocking", "blocking-strict")
	}
	if p.get("audit-webhook-config-file").given() != nil {
		p.among(p.get("audit-webhook-mode"), "batch", "blocking", "blocking-strict")
	}
	if log == nil {
		return
	}
	if p.get("audit-policy-file").given() == nil && !p.hardened() {
		p.warn(log, "without audit-policy-file nothing is logged", "set that too")
	}
	if log.text == "-" || strings.HasPrefix(log.text, "/dev/") {
		return
	}
	if m := p.mountOf(path.Join("/", log.text)); m == nil && !p.partial {
		p.warn(log, "no volume takes the log out of the pod, so it is lost at each restart", "mount its directory with extraVolumes")
	} else if m != nil && m.readOnly {
		p.dies("the log is on a read-only volume", "mount a directory for it with extraVolumes, without readOnly", log, nil)
	}
}
