package domain

import "net/netip"

// NodeSettings is the `node` section of `config`. Its name is folded into the kubeadm documents.
type NodeSettings struct {
	// Interface and Ranges choose the node's addresses. With neither, kubeadm and the kubelet do.
	Interface string         `json:"interface,omitempty"`
	Ranges    []netip.Prefix `json:"ranges,omitempty"`
	// Hosts has the addresses of names, for /etc/hosts.
	Hosts      map[string][]netip.Addr `json:"hosts,omitempty"`
	Labels     map[string]string       `json:"labels,omitempty"`
	Taints     []Taint                 `json:"taints,omitempty"`
	Modules    []string                `json:"modules,omitempty"`
	Sysctls    map[string]string       `json:"sysctls,omitempty"`
	StaticPods map[string]string       `json:"staticPods,omitempty"`
}

// ChoosesAddress reports whether the section decides the node's addresses.
func (n NodeSettings) ChoosesAddress() bool { return n.Interface != "" || len(n.Ranges) > 0 }

// Taint is a Node's taint.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// String is the taint as kubectl takes it.
func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// Firewall is the `firewall` section of `config`. An empty list of sources means anywhere.
type Firewall struct {
	// Sources may reach the cluster's ports, unless one of the next three says otherwise.
	Sources         []netip.Prefix `json:"sources,omitempty"`
	APISources      []netip.Prefix `json:"apiSources,omitempty"`
	EtcdSources     []netip.Prefix `json:"etcdSources,omitempty"`
	NodePortSources []netip.Prefix `json:"nodePortSources,omitempty"`
	NodePorts       Ports          `json:"nodePorts"`
	CNI             string         `json:"cni,omitempty"`
	CloseSSH        bool           `json:"closeSSH,omitempty"`
	Rules           []FirewallRule `json:"rules,omitempty"`
	// Nodes are let in as pods are. Here an empty list means none.
	Nodes []netip.Prefix `json:"nodes,omitempty"`
}

// FirewallRule opens ports.
type FirewallRule struct {
	Protocol string         `json:"protocol"`
	Ports    Ports          `json:"ports"`
	Sources  []netip.Prefix `json:"sources,omitempty"`
}

// Ports is a range of ports, with both ends.
type Ports struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// Registry is how to reach one registry, or a mirror, by its host.
type Registry struct {
	// Mirrors are URLs, tried in order before the registry itself.
	Mirrors  []string `json:"mirrors,omitempty"`
	Username string   `json:"username,omitempty"`
	Password Token    `json:"password,omitempty"`
	// CA is PEM.
	CA       string `json:"ca,omitempty"`
	Insecure bool   `json:"insecure,omitempty"`
}

// The files that the `hardening` section has the API server read. Its other settings are folded into the kubeadm documents.
const (
	HardeningDir     = "/etc/kubernetes/kairos-kubeadm"
	AuditPolicy      = HardeningDir + "/audit-policy.yaml"
	EncryptionConfig = HardeningDir + "/encryption.yaml"
	// EncryptionFlag is the API server's flag that names EncryptionConfig.
	EncryptionFlag = "encryption-provider-config"
)

// Arg is the value of a flag in the extraArgs at path, as a map or a list. Of several, the last counts.
func (d Document) Arg(name string, path ...string) (value string) {
	switch args := d.Get(path...).(type) {
	case map[string]any:
		value, _ = args[name].(string)
	case []any:
		for _, item := range args {
			if arg, _ := item.(map[string]any); arg["name"] == name {
				value, _ = arg["value"].(string)
			}
		}
	}
	return value
}

// APIServerArg is the value of an API server flag in a ClusterConfiguration.
func (d Document) APIServerArg(name string) string { return d.Arg(name, "apiServer", "extraArgs") }
