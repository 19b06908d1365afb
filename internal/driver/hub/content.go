package hub

import (
	"encoding/base64"
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
)

const (
	argoCDLabel  = "argocd.argoproj.io/secret-type"
	managerLabel = "x-k8s.io/cluster-manager"
	manager      = "kairos-kubeadm"
	// accessProvider is the cluster inventory's plugin that reads a token from the Secret of the cluster's name.
	accessProvider = "secretreader"
)

// Trust is how the hub checks the member's API server. Without a CA it uses its system's.
type Trust struct {
	CA         []byte
	ServerName string
}

// continues reports whether an entry's CA shares a key with this one, as it does at each step of a rotation.
func (t Trust) continues(encoded any) bool {
	text, _ := encoded.(string)
	former, _ := base64.StdEncoding.DecodeString(text) // What cannot be read has no key.
	return pki.HasPin(former, pki.Pins(t.CA))
}

// content is all that goes into a member's entries.
type content struct {
	domain.Registration
	id, version, token string
	trust              Trust
}

// fill sets what is ours in o, and leaves the rest.
func (c content) fill(o *object, kind EntryKind) {
	labels, data := map[string]string{}, map[string][]byte{}
	maps.Copy(labels, c.Labels)
	maps.Copy(data, o.Data)
	switch kind {
	case ArgoCDSecret:
		labels[argoCDLabel] = "cluster"
		data["name"], data["server"], data["config"] = []byte(c.Name), []byte(c.Address), c.argoCDConfig(o.Data)
	case TokenSecret:
		data["token"] = []byte(c.token)
	case ClusterProfile:
		labels[managerLabel] = manager
		o.Spec = o.Spec.Clone()
		o.Spec.Set(c.Name, "displayName")
		o.Spec.Set(manager, "clusterManager", "name")
	}
	o.Data = data
	o.label(labels)
	metav1.SetMetaDataAnnotation(&o.ObjectMeta, idAnnotation, c.id)
}

// argoCDConfig sets the token and the trust in a Secret's config, and leaves Argo CD's other settings, such as proxyUrl.
func (c content) argoCDConfig(secret map[string][]byte) []byte {
	var found domain.Document
	if json.Unmarshal(secret["config"], &found) != nil {
		found = nil
	}
	config := found.Clone()
	config.Set(c.token, "bearerToken")
	c.setTrust(mappingAt(config, "tlsClientConfig"), argoCDTrust, string(secret["server"]))
	if encode(config) == encode(found) {
		return secret["config"]
	}
	return []byte(encode(config))
}

// trustKeys are one format's names for the parts of a Trust.
type trustKeys struct{ ca, serverName, insecure string }

var (
	argoCDTrust     = trustKeys{"caData", "serverName", "insecure"}
	kubeconfigTrust = trustKeys{"certificate-authority-data", "tls-server-name", "insecure-skip-tls-verify"}
)

// setTrust keeps a server name that it was not given for as long as the address and the CA that it went with.
func (c content) setTrust(settings map[string]any, keys trustKeys, formerAddress string) {
	formerCA := settings[keys.ca]
	if delete(settings, keys.ca); len(c.trust.CA) > 0 {
		settings[keys.ca] = base64.StdEncoding.EncodeToString(c.trust.CA)
	}
	if c.trust.ServerName != "" {
		settings[keys.serverName] = c.trust.ServerName
	} else if formerAddress != c.Address || formerCA != nil && formerCA != settings[keys.ca] && !c.trust.continues(formerCA) {
		delete(settings, keys.serverName)
	}
	// Clients refuse this beside a CA, and without one it would give the token to anybody.
	if insecure, _ := settings[keys.insecure].(bool); insecure {
		delete(settings, keys.insecure)
	}
}

// fillStatus sets no health condition, since a cluster that has died could not take it back.
func (c content) fillStatus(o *object) {
	o.Status = o.Status.Clone()
	cluster := mappingAt(namedItem(o.Status, "accessProviders", accessProvider), "cluster")
	c.setTrust(cluster, kubeconfigTrust, cluster.Text("server"))
	cluster.Set(c.Address, "server")
	namedItem(cluster, "extensions", "client.authentication.k8s.io/exec").Set(c.Name, "extension", "clusterName")
	o.Status.Set(c.version, "version", "kubernetes")
}

// mappingAt returns the mapping under key, which it makes if need be.
func mappingAt(parent domain.Document, key string) domain.Document {
	mapping, ok := parent[key].(map[string]any)
	if !ok {
		mapping = map[string]any{}
		parent[key] = mapping
	}
	return mapping
}

// namedItem returns the item of that name in the list under key, which it adds if need be.
func namedItem(parent domain.Document, key, name string) domain.Document {
	items, _ := parent[key].([]any)
	for _, item := range items {
		if mapping, _ := item.(map[string]any); mapping["name"] == name {
			return mapping
		}
	}
	added := map[string]any{"name": name}
	parent[key] = append(items, added)
	return added
}
