package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/hubaccess"
)

type hubSection struct {
	Name           string             `json:"name" required:"yes" doc:"The name of this cluster on the hub."`
	Labels         map[string]string  `json:"labels" doc:"Labels for its entries there."`
	Address        string             `json:"address" doc:"Where the hub reaches this cluster's API, as host:port or a URL. Default: control_plane_host."`
	ClusterRole    string             `json:"clusterRole" doc:"The ClusterRole that the hub gets in this cluster. Default: cluster-admin."`
	ArgoCD         *hubArgoCDSection  `json:"argoCD" switch:"yes" doc:"Makes an Argo CD cluster Secret. It may be empty."`
	ClusterProfile *hubProfileSection `json:"clusterProfile" switch:"yes" doc:"Makes a ClusterProfile, and a Secret with its token. It may be empty."`
	Server         string             `json:"server" doc:"The hub's API server, such as https://hub.example.com:6443."`
	CA             string             `json:"ca" doc:"The hub's CA certificate, as PEM, if the image does not trust it."`
	Token          domain.Token       `json:"token" doc:"A token for the hub."`
	Kubeconfig     domain.Token       `json:"kubeconfig" doc:"The text of a kubeconfig for the hub, instead of server, ca and token. It may name no file or plugin."`
}

type hubArgoCDSection struct {
	Namespace string `json:"namespace" doc:"Argo CD's namespace on the hub. Default: argocd."`
}

type hubProfileSection struct {
	Namespace string `json:"namespace" doc:"The inventory's namespace on the hub. Default: cluster-inventory."`
}

func (h *hubSection) settings() *domain.Hub {
	if h == nil {
		return nil
	}
	settings := &domain.Hub{
		Access:       domain.HubAccess{Server: h.Server, CA: h.CA, Token: h.Token},
		Registration: domain.Registration{Name: h.Name, Labels: h.Labels, Address: h.Address, ClusterRole: cmp.Or(h.ClusterRole, domain.DefaultHubRole)},
	}
	if h.Kubeconfig != "" {
		settings.Access, _ = hubaccess.ParseKubeconfig(string(h.Kubeconfig)) // checkHubAccess has passed it.
	}
	if h.ArgoCD != nil {
		settings.Registration.ArgoCDNamespace = cmp.Or(h.ArgoCD.Namespace, "argocd")
	}
	if h.ClusterProfile != nil {
		settings.Registration.ProfileNamespace = cmp.Or(h.ClusterProfile.Namespace, "cluster-inventory")
	}
	return settings
}

func (l *loader) checkHub() {
	section := l.config.get("hub")
	if section == nil || section.kind != mappingEntry {
		return
	}
	if l.role == domain.RoleWorker {
		l.warn(section, "a worker registers nothing, and these credentials reach the hub", "remove the section from workers' files")
		section.remove()
		return
	}
	if e := section.get("name"); e.text() != "" && !hubaccess.ValidName(e.text()) {
		l.refuse(e, l.quote(e.text())+" cannot name a cluster", hubaccess.NameRule)
	}
	for _, e := range section.get("labels").all() {
		if hubaccess.ReservedLabel(e.name) {
			l.refuse(e, "the node sets this label itself", "remove it")
		} else {
			l.checkKeyAndValue(e, e.name, e)
		}
	}
	if e := section.get("clusterRole"); e.text() != "" && !hubaccess.ValidRole(e.text()) {
		l.refuse(e, l.quote(e.text())+" is not the name of a ClusterRole", "write one such as view")
	}
	for _, kind := range []string{"argoCD", "clusterProfile"} {
		if e := section.get(kind, "namespace"); e.text() != "" && !hubaccess.ValidNamespace(e.text()) {
			l.refuse(e, l.quote(e.text())+" is not the name of a namespace", "use up to 63 lower-case letters, digits and -")
		}
	}
	if section.get("argoCD") == nil && section.get("clusterProfile") == nil {
		l.refuse(section, "it asks for no entry on the hub", `add "argoCD:", "clusterProfile:" or both`)
	}
	l.checkHubAddress(section.get("address"))
	l.checkHubAccess(section)
}

func (l *loader) checkHubAddress(e *entry) {
	if e.text() == "" {
		return
	}
	address, err := hubaccess.ParseAddress(e.text())
	if err != nil {
		l.refuse(e, err.Error(), "write it like shop-12.example.com:6443")
		return
	}
	e.value = address
	parsed, _ := url.Parse(address) // ParseAddress has.
	host := strings.ToLower(parsed.Hostname())
	_, parent, _ := strings.Cut(host, ".")
	named := slices.ContainsFunc(l.config.get(clusterSection, "apiServer", "certSANs").all(), func(name *entry) bool {
		return strings.EqualFold(name.text(), host) || strings.EqualFold(name.text(), "*."+parent)
	})
	// Other control planes may leave the cluster's settings out.
	if l.role == domain.RoleInit && host != l.endpoint.Host && !named {
		l.warn(e, "the API server's certificate may not cover this host, and the hub checks it", "add the host to clusterConfiguration.apiServer.certSANs")
	}
}

// checkHubAccess shows no value.
func (l *loader) checkHubAccess(section *entry) {
	given := func(key string) bool {
		e := section.get(key)
		return e != nil && (e.refused || e.text() != "")
	}
	switch e := section.get("kubeconfig"); {
	case given("kubeconfig") && (given("server") || given("ca") || given("token")):
		l.refuse(e, "the hub is also given by server, ca or token", "keep one of the two forms")
	case e.text() != "":
		if _, problem := hubaccess.ParseKubeconfig(e.text()); problem != nil {
			l.refuse(e, problem.Message, problem.Fix)
		}
	case !given("kubeconfig") && (!given("server") || !given("token")):
		l.refuse(section, "it does not say how to reach the hub", "add server and token, or kubeconfig")
	}
	if e := section.get("server"); e.text() != "" {
		if server, err := hubaccess.ParseServer(e.text()); err != nil {
			l.refuse(e, err.Error(), "write one such as https://hub.example.com:6443")
		} else {
			e.value = server
		}
	}
	if e := section.get("ca"); e.text() != "" && !normalisePEM(e) {
		l.refuse(e, "this is not a certificate", "paste the PEM text after a |")
	}
	if e := section.get("token"); !hubaccess.ValidToken(e.text()) {
		l.refuse(e, "it has a space, a line break or a character that no token has", "write the token alone, on one line")
	}
}
