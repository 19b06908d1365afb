package render

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
)

// The image may ship static pods, so their directory need not be empty.
const manifestsCheck = "DirAvailable--etc-kubernetes-manifests"

// How long a shutdown waits for pods, and how much of that is kept for critical ones.
const (
	shutdownGrace         = 120 * time.Second
	criticalShutdownGrace = 60 * time.Second
)

func foundingDocuments(c domain.ClusterContext) Documents {
	d := Documents{Init: initDocument(c), Cluster: clusterDocument(c), Kubelet: kubeletDocument(c)}
	if len(c.Kubeadm.KubeProxy) > 0 {
		d.KubeProxy = c.Kubeadm.KubeProxy.Clone()
	}
	return d
}

func initDocument(c domain.ClusterContext) domain.Document {
	d := c.Kubeadm.Init.Clone()
	// The token never expires, so that a join months later needs no person.
	d["bootstrapTokens"] = []any{map[string]any{"token": c.Token.BootstrapToken(), "ttl": "0s"}}
	d["certificateKey"] = c.CertificateKey()
	ignorePreflight(d, "NumCPU", "Mem", manifestsCheck)
	preferIPv6(d, c, "localAPIEndpoint", "advertiseAddress")
	return d
}

func joinDocument(c domain.ClusterContext) domain.Document {
	d := c.Kubeadm.Join.Clone()
	ignorePreflight(d, manifestsCheck)
	if c.Role.IsControlPlane() {
		d.Set(c.CertificateKey(), "controlPlane", "certificateKey")
		preferIPv6(d, c, "controlPlane", "localAPIEndpoint", "advertiseAddress")
	} else {
		d.Delete("controlPlane")
	}
	if d.Get("discovery", "file") != nil {
		fillIn(d, c.Token.BootstrapToken(), "discovery", "tlsBootstrapToken")
		return d
	}
	fillIn(d, c.Token.BootstrapToken(), "discovery", "bootstrapToken", "token")
	fillIn(d, c.Endpoint.String(), "discovery", "bootstrapToken", "apiServerEndpoint")
	if len(c.Security.CAHashes) > 0 {
		addTexts(d, c.Security.CAHashes, "discovery", "bootstrapToken", "caCertHashes")
	}
	pinned := len(d.Texts("discovery", "bootstrapToken", "caCertHashes")) > 0
	d.Set(!pinned, "discovery", "bootstrapToken", "unsafeSkipCAVerification")
	return d
}

func clusterDocument(c domain.ClusterContext) domain.Document {
	d := c.Kubeadm.Cluster.Clone()
	d["controlPlaneEndpoint"] = c.Endpoint.String()
	addTexts(d, []string{c.Endpoint.Host}, "apiServer", "certSANs")
	return d
}

func kubeletDocument(c domain.ClusterContext) domain.Document {
	d := c.Kubeadm.Kubelet.Clone()
	fillIn(d, "systemd", "cgroupDriver")
	fillIn(d, c.DNSDomain(), "clusterDomain")
	if services, ok := primaryServiceRange(c); ok {
		fillIn(d, []any{DNSAddress(services).String()}, "clusterDNS")
	}
	if shutsDownGracefully(c) {
		fillInShutdownGrace(d)
	}
	return d
}

// DNSAddress is the one that kubeadm gives the DNS Service: the tenth of the range.
func DNSAddress(services netip.Prefix) netip.Addr {
	address := services.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// KubeletPatch is a worker's own kubelet settings, to be merged over the
// cluster's. Where it sets part of the shutdown grace, the rest is made to fit,
// since the cluster's values beside it could stop the kubelet from starting.
func KubeletPatch(c domain.ClusterContext) domain.Document {
	graceful := shutsDownGracefully(c)
	if len(c.Kubeadm.Kubelet) == 0 && graceful {
		return nil
	}
	d := c.Kubeadm.Kubelet.Clone()
	if hasGraceByPriority(d) || !graceful {
		fillIn(d, "0s", "shutdownGracePeriod")
		fillIn(d, "0s", "shutdownGracePeriodCriticalPods")
	} else if d.Get("shutdownGracePeriod") != nil || d.Get("shutdownGracePeriodCriticalPods") != nil {
		fillInShutdownGrace(d)
	}
	return d
}

func hasGraceByPriority(d domain.Document) bool {
	periods, _ := d.Get("shutdownGracePeriodByPodPriority").([]any)
	return len(periods) > 0
}

// fillInShutdownGrace keeps the critical pods' share within the whole, and stays
// away from the by-priority form. The kubelet would not start otherwise.
func fillInShutdownGrace(d domain.Document) {
	if hasGraceByPriority(d) {
		return
	}
	whole, critical := ShutdownGrace(d.Text("shutdownGracePeriod"), d.Text("shutdownGracePeriodCriticalPods"))
	fillIn(d, whole.String(), "shutdownGracePeriod")
	fillIn(d, critical.String(), "shutdownGracePeriodCriticalPods")
}

// ShutdownGrace is what each period is where a section leaves it out, to fit the other.
func ShutdownGrace(givenWhole, givenCritical string) (whole, critical time.Duration) {
	whole, critical = shutdownGrace, criticalShutdownGrace
	if given, err := time.ParseDuration(givenWhole); err == nil && given < critical {
		critical = (given / 2).Truncate(time.Second)
	}
	if given, err := time.ParseDuration(givenCritical); err == nil && given > whole {
		whole = given + shutdownGrace - criticalShutdownGrace
	}
	return whole, critical
}

func primaryServiceRange(c domain.ClusterContext) (netip.Prefix, bool) {
	first, _, _ := strings.Cut(c.ServiceSubnet(), ",")
	prefix, err := netip.ParsePrefix(first)
	return prefix, err == nil
}

// preferIPv6 has kubeadm detect an IPv6 address where Services are IPv6 first.
// It would take an IPv4 one if it could, and the API server refuses that mix.
func preferIPv6(d domain.Document, c domain.ClusterContext, path ...string) {
	if services, ok := primaryServiceRange(c); ok && services.Addr().Is6() {
		fillIn(d, "::", path...)
	}
}

func ignorePreflight(d domain.Document, checks ...string) {
	path := []string{"nodeRegistration", "ignorePreflightErrors"}
	// kubeadm refuses "all" beside any other name.
	if slices.ContainsFunc(d.Texts(path...), func(check string) bool { return strings.EqualFold(check, "all") }) {
		d.Set([]any{"all"}, path...)
		return
	}
	addTexts(d, checks, path...)
}

func addTexts(d domain.Document, texts []string, path ...string) {
	var items []any
	for _, text := range domain.Distinct(append(d.Texts(path...), texts...)) {
		items = append(items, text)
	}
	d.Set(items, path...)
}
