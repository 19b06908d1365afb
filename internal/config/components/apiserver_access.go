package components

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
)

func (p apiServer) checkAuthentication() {
	if s := p.get("anonymous-auth"); s.is(false) && !p.ownProbes {
		p.breaks("kubeadm's probes are anonymous, so the kubelet would keep killing the API server, and no node could join",
			"remove it; an authentication-config can limit anonymous requests to /livez, /readyz and cluster-info", s, nil)
	} else if s.is(false) {
		p.warn(s, "a node that joins with a token reads cluster-info anonymously", "remove it, or have every node join with discovery.file")
	}
	if s := p.get("enable-bootstrap-token-auth"); s.is(false) {
		p.warn(s, "no other node can join without it", "remove it")
	}
	file, issuer := p.get("authentication-config").given(), p.get("oidc-issuer-url").given()
	p.needsGate(p.gates, file, "StructuredAuthenticationConfiguration")
	for _, flag := range p.settings.all() {
		if strings.HasPrefix(flag.name, "oidc-") {
			p.excludes(file, flag)
		}
	}
	if file != nil {
		p.checkAnonymous(file)
		return
	}
	p.needs(issuer, "oidc-client-id")
	for _, flag := range p.settings.all() {
		if strings.HasPrefix(flag.name, "oidc-") && flag != issuer {
			p.needs(flag.given(), "oidc-issuer-url")
		}
	}
	if address, err := url.Parse(issuer.value()); issuer != nil && (err != nil || address.Scheme != "https") {
		p.dies("this is not an https URL", "start it with https://", issuer)
	}
}

// checkAnonymous looks into an authentication-config that the cloud-config writes.
func (p apiServer) checkAnonymous(file *setting) {
	anonymous := p.contentOf(file.text).Get("anonymous")
	if anonymous == nil || anonymous.Kind == yamltree.Null {
		return
	}
	if p.OlderThan(31) {
		p.dies("the file has an anonymous section, which comes only with Kubernetes 1.31", "remove that", file)
	}
	p.needsGate(p.gates, file, "AnonymousAuthConfigurableEndpoints")
	if flag := p.get("anonymous-auth"); flag != nil {
		p.dies("the file has an anonymous section, which cannot be used together with anonymous-auth", "keep one of the two", file, flag)
	}
	conditions := yamltree.ItemsOf(anonymous.Get("conditions"))
	on := (&setting{text: yamltree.TextOf(anonymous.Get("enabled"))}).given() != nil
	allows := func(path string) bool {
		return on && (len(conditions) == 0 || slices.ContainsFunc(conditions, func(c *yamltree.Node) bool { return yamltree.TextOf(c.Get("path")) == path }))
	}
	const clusterInfo = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
	switch {
	case !p.ownProbes && (!allows("/livez") || !allows("/readyz")):
		p.breaks("the file turns away kubeadm's probes, which are anonymous, so the API server would never count as up", "allow /livez, /readyz and "+clusterInfo+" there", file, nil)
	case !allows(clusterInfo):
		p.warn(file, "the file turns away a node that joins with a token, which reads cluster-info anonymously", "allow "+clusterInfo+" there")
	}
}

// checkTrust is for flags that replace what kubeadm's own parts prove themselves with.
func (p apiServer) checkTrust() {
	if s := p.get("client-ca-file"); s != nil && path.Clean(s.text) != path.Join(p.certificatesDir(), "ca.crt") {
		p.warn(s, "this replaces the cluster's CA, by which the kubelets and the control plane are known", "remove it, unless the file holds that CA too")
	}
	if s := p.get("service-account-key-file"); s != nil && !strings.Contains(s.text, "/sa.") && p.get("service-account-signing-key-file") == nil {
		p.warn(s, "this replaces kubeadm's key, so the pods' tokens would be refused", "give the flag for "+path.Join(p.certificatesDir(), "sa.pub")+" too")
	}
	if keys := p.get("service-account-signing-key-file"); keys == nil || keys.text != "" {
		if s := p.get("service-account-signing-endpoint").given(); s != nil {
			p.dies("it cannot be used together with service-account-signing-key-file, which kubeadm sets", "take kubeadm's two flags for the key away with a patch", s, keys)
		}
	}
	p.keeps(p.get("requestheader-allowed-names").given(), "front-proxy-client", "added APIs, such as that of metrics, turn the API server away")
	p.keeps(p.get("kubelet-preferred-address-types"), "InternalIP", "logs and exec may find no way to a node")
	if s := p.get("kubelet-certificate-authority").given(); s != nil && p.founds &&
		p.kubelet.get("serverTLSBootstrap").given() == nil && p.kubelet.get("tlsCertFile").given() == nil {
		p.warn(s, "each kubelet signs its own certificate, so logs and exec would fail", "set serverTLSBootstrap in kubeletConfiguration")
	}
}

func (p apiServer) checkAuthorization() {
	modes, file := p.get("authorization-mode"), p.get("authorization-config").given()
	p.needsGate(p.gates, file, "StructuredAuthorizationConfiguration")
	p.excludes(file, modes)
	for _, name := range []string{"version", "cache-authorized-ttl", "cache-unauthorized-ttl"} {
		p.excludes(file, p.get("authorization-webhook-"+name))
	}
	if file != nil && modes == nil && !under(file.at, p.cluster) {
		p.dies("kubeadm sets authorization-mode unless it finds this flag in extraArgs", "move it there", file, nil)
	}
	strict := p.program
	if p.OlderThan(30) {
		// That kubeadm passes over a mode that it does not know, and always sets the flag.
		strict = p.doubting()
		strict.dies("this kubeadm sets authorization-mode beside it", "use Kubernetes 1.30 or later", file)
	}
	strict.among(modes, "Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny")
	words := modes.words()
	if len(domain.Distinct(words)) < len(words) {
		p.dies("a mode is there twice", "keep one; a patch adds to kubeadm's Node,RBAC", modes)
	}
	for _, with := range []struct{ mode, flag string }{{"Webhook", "authorization-webhook-config-file"}, {"ABAC", "authorization-policy-file"}} {
		if flag := p.get(with.flag).given(); slices.Contains(words, with.mode) {
			p.needs(modes, with.flag)
		} else if flag != nil {
			p.dies("it needs "+with.mode+" in authorization-mode", "add that, or remove this", flag, modes)
		}
	}
	if slices.Contains(words, "AlwaysAllow") {
		p.warn(modes, "with AlwaysAllow anonymous requests are switched off, which kubeadm's probes and joining nodes need", "write Node,RBAC")
	}
	p.keeps(modes, "Node", "no kubelet may do its work")
	p.keeps(modes, "RBAC", "the control plane and kubeadm have no rights")
}
