package config

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
)

const bootstrapNever = "never"

type vipSection struct {
	Enabled   *bool  `json:"enabled" doc:"false switches the section off. Default: true."`
	Address   string `json:"address" doc:"The floating address. Needed only if control_plane_host is a name."`
	Interface string `json:"interface" doc:"The network interface that holds it. Default: the one whose network includes the address."`
	RouterID  int    `json:"routerID" doc:"VRRP's router ID, from 1 to 255. Default: the address's last byte."`
}

func (v *vipSection) settings(endpoint domain.Endpoint) *domain.VIP {
	if v == nil || v.Enabled != nil && !*v.Enabled {
		return nil
	}
	address, err := netip.ParseAddr(endpoint.Host)
	if err != nil {
		address, _ = netip.ParseAddr(v.Address) // checkVIP has seen to it.
	}
	vip := &domain.VIP{Address: address, Interface: v.Interface, RouterID: v.RouterID}
	if vip.RouterID == 0 {
		vip.RouterID = domain.DefaultRouterID(address)
	}
	return vip
}

// interfaceName leaves out all that keepalived's configuration would give a meaning to.
var interfaceName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}$`)

func (l *loader) checkVIP() {
	vip := l.config.get("vip")
	if vip == nil || vip.get("enabled").is(false) || l.endpoint.Host == "" {
		return
	}
	if e := vip.get("interface"); e.text() != "" && !interfaceName.MatchString(e.text()) {
		l.refuse(e, l.quote(e.text())+" is not the name of a network interface", "write one such as eth0, or leave the key out")
	}
	if e := vip.get("routerID"); e != nil && !e.refused {
		number, _ := e.value.(json.Number)
		if id, _ := number.Int64(); id < 1 || id > 255 {
			l.refuse(e, "VRRP has no such router ID", "write a number from 1 to 255")
		}
	}
	address, hostErr := netip.ParseAddr(l.endpoint.Host)
	source := l.block.get("control_plane_host")
	if e := vip.get("address"); e.text() != "" {
		given, err := netip.ParseAddr(e.text())
		if err != nil || hostErr == nil && given != address {
			l.refuse(e, l.quote(e.text())+" is not the address of control_plane_host", "write that address alone, without a prefix length or port")
			return
		}
		address, source = given, e
	} else if hostErr != nil {
		if e == nil || !e.refused {
			l.refuse(vip, "control_plane_host is a name, so the floating address is not known", "add address: with what the name resolves to")
		}
		return
	}
	if !address.IsGlobalUnicast() || address.Zone() != "" {
		l.refuse(source, "this address cannot float", "choose a free address of the control planes' network")
	}
	for _, own := range addressesOf(nodeSection(l.block)) {
		if own.text() == address.String() {
			l.refuse(own, "this is the floating address, which moves between nodes", "write the node's own address")
		}
	}
	l.checkVIPPort(source)
}

// checkVIPPort exists because a floating address, unlike a load balancer, cannot map one port to another.
func (l *loader) checkVIPPort(at *entry) {
	node := nodeSection(l.block)
	port := int64(domain.DefaultAPIPort)
	for _, e := range []*entry{node.get("localAPIEndpoint", "bindPort"), node.get("controlPlane", "localAPIEndpoint", "bindPort")} {
		if e != nil {
			number, _ := e.value.(json.Number)
			if given, _ := number.Int64(); given != 0 {
				port = given
			}
		}
	}
	if l.role.IsControlPlane() && int(port) != l.endpoint.Port {
		l.refuse(at, "with vip, the endpoint's port must be the API server's own", "leave the port out, or set localAPIEndpoint.bindPort to the same")
	}
}

func (l *loader) checkPeers() {
	for _, peer := range l.config.get("peers").all() {
		if peer.text() == "" && !peer.refused {
			l.refuse(peer, "the entry is empty", "write a control plane's name or address")
		}
		l.parseEndpoint(peer)
	}
}

type securitySection struct {
	ControlPlaneSecret domain.Token `json:"controlPlaneSecret" doc:"A secret that only control planes hold. With it, a worker's file no longer opens the cluster's CA keys."`
	CAHash             string       `json:"caHash" doc:"The CA that a joining node must find, as 'kairos-kubeadm ca-hash' prints it."`
	CA                 *caSection   `json:"ca" doc:"The CA that the init node founds the cluster with, so that its hash is known beforehand. Default: kubeadm makes one."`
}

func (s securitySection) settings() domain.Security {
	security := domain.Security{ControlPlaneSecret: s.ControlPlaneSecret}
	if s.CAHash != "" {
		security.CAHashes = []string{s.CAHash}
	}
	if s.CA != nil {
		security.CA = new(domain.CA(*s.CA))
		security.CAHashes = pki.Pins([]byte(s.CA.Certificate))
	}
	return security
}

// shortestSecret is long because a worker can test guesses against the uploaded certificates, offline.
const shortestSecret = 24

// ParseCAHash reads the pin of a CA, with or without its "sha256:".
func ParseCAHash(text string) (hash string, ok bool) {
	hash = "sha256:" + strings.TrimPrefix(strings.ToLower(text), "sha256:")
	return hash, caCertHash.MatchString(hash)
}

func (l *loader) checkSecurity() {
	const makeOne = "use the output of: openssl rand -hex 32"
	switch secret := l.config.get("security", "controlPlaneSecret"); {
	case secret.text() == "":
	case l.role == domain.RoleWorker:
		l.refuse(secret, "a worker that holds this secret can obtain the cluster's CA keys", "remove it from workers' files")
	case secret.text() == l.token:
		l.refuse(secret, "it is the same as cluster_token, which workers hold", makeOne)
	case len(secret.text()) < shortestSecret:
		l.refuse(secret, "it is short enough to be guessed", makeOne)
	}
	if e := l.config.get("security", "caHash"); e.text() != "" {
		hash, ok := ParseCAHash(e.text())
		if e.value = hash; !ok {
			l.refuse(e, "it is not sha256: and 64 hexadecimal digits", "run `kairos-kubeadm ca-hash` on a node of the cluster")
		}
	}
	l.checkCA()
}

// Advice names the protections that a sound config goes without. They are not
// among its Warnings, because a node would repeat those in every status.
func (r Result) Advice() []Problem {
	if r.Cluster == nil {
		return nil
	}
	var advice findings
	if r.Cluster.Role.IsControlPlane() && r.Cluster.Security.ControlPlaneSecret == "" {
		advice.add(r.block.Position, "cluster.config.security.controlPlaneSecret",
			"without it, any worker can obtain the cluster's CA keys", "give all control planes the same one")
	}
	discovery := r.Cluster.Kubeadm.Join
	if r.Cluster.Role != domain.RoleInit && len(r.Cluster.Security.CAHashes) == 0 &&
		discovery.Get("discovery", "file") == nil && len(discovery.Texts("discovery", "bootstrapToken", "caCertHashes")) == 0 {
		advice.add(r.block.Position, "cluster.config.security.caHash",
			"without it, any machine that knows the token can pose as the cluster", "once the cluster runs, set it to what `kairos-kubeadm ca-hash` prints")
	}
	return advice.list
}
