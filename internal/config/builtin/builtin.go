// Package builtin has the manifests behind the network, storage and loadBalancer sections. Control planes apply them as add-ons.
package builtin

import (
	_ "embed" // For the manifests.
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
)

// The add-ons' names.
const (
	Network      = "builtin/network"
	Storage      = "builtin/storage"
	LoadBalancer = "builtin/load-balancer"
)

var (
	// The image build reads this file too. A release that changes it must not apply the change before every node has the new archives.
	//go:embed images.txt
	images string
	//go:embed network.yaml
	network string
	//go:embed flannel.sh
	flannelScript string
	//go:embed storage.yaml
	storage string
	//go:embed load-balancer.yaml
	loadBalancer string
)

// Edition tells this release's manifests from another's.
var Edition = sync.OnceValue(func() string {
	return fingerprint.Short([]string{images, network, flannelScript, storage, loadBalancer, metalLBKind})
})

// Images are those of all three add-ons.
func Images() []string { return strings.Fields(images) }

// ImagesFor are those of the add-ons that a config asks for.
func ImagesFor(c domain.ClusterContext) []string {
	return ImagesIn(strings.Join(slices.Collect(maps.Values(Manifests(c, ""))), ""))
}

// ImagesIn are those that one of Manifests has.
func ImagesIn(text string) []string {
	return slices.DeleteFunc(Images(), func(image string) bool { return !strings.Contains(text, image) })
}

// Manifests has the text of each add-on that a config asks for, by name. podSubnet is the cluster's.
func Manifests(c domain.ClusterContext, podSubnet string) map[string]string {
	texts := map[string]string{}
	if c.Network != nil {
		texts[Network] = flannel(*c.Network, podSubnet)
	}
	if c.Storage != nil {
		texts[Storage] = localPath(*c.Storage)
	}
	if c.LoadBalancer != nil {
		texts[LoadBalancer] = metalLB(*c.LoadBalancer)
	}
	return texts
}

func flannel(n domain.Network, podSubnet string) string {
	var conf struct {
		EnableIPv4, EnableIPv6 bool
		Network, IPv6Network   string `json:",omitempty"`
		Backend                struct{ Type string }
	}
	conf.Backend.Type = n.Backend
	for _, r := range domain.Ranges(podSubnet) {
		if r.Addr().Is4() {
			conf.EnableIPv4, conf.Network = true, r.String()
		} else {
			conf.EnableIPv6, conf.IPv6Network = true, r.String()
		}
	}
	return fill(network, "<net-conf>", asJSON(asJSON(conf)), "<script>", asJSON(flannelScript), "<ranges>", asJSON(podSubnet), "<link>", paths.FlannelCNI,
		"<settings>", asJSON(fingerprint.Short(asJSON(conf)+flannelScript)))
}

func localPath(s domain.Storage) string {
	config := fmt.Sprintf(`{"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": [%s]}]}`, asJSON(s.Path))
	return fill(storage, "<config>", asJSON(config), "<default>", domain.DefaultVolumesPath, "<is-default>", asJSON(!s.NotDefault),
		"<settings>", asJSON(fingerprint.Short(config)))
}

// metalLBKinds must all be served, though layer 2 mode uses few. They have no schema, since only this add-on and MetalLB write them.
var metalLBKinds = []struct{ kind, plural, version string }{
	{"BFDProfile", "bfdprofiles", "v1beta1"}, {"BGPAdvertisement", "bgpadvertisements", "v1beta1"}, {"BGPPeer", "bgppeers", "v1beta2"},
	{"Community", "communities", "v1beta1"}, {"ConfigurationState", "configurationstates", "v1beta1"},
	{"IPAddressPool", "ipaddresspools", "v1beta1"}, {"L2Advertisement", "l2advertisements", "v1beta1"},
	{"ServiceBGPStatus", "servicebgpstatuses", "v1beta1"}, {"ServiceL2Status", "servicel2statuses", "v1beta1"},
}

const metalLBKind = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.metallb.io}
spec:
  group: metallb.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: %[3]s, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
%[4]s---
`

// MetalLB also looks for its peers under their earlier version.
const earlierBGPPeer = "    - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n"

func metalLB(b domain.LoadBalancer) string {
	var text strings.Builder
	for _, k := range metalLBKinds {
		fmt.Fprintf(&text, metalLBKind, k.kind, k.plural, k.version, map[string]string{"BGPPeer": earlierBGPPeer}[k.kind])
	}
	var addresses []string
	for _, r := range b.Addresses {
		addresses = append(addresses, r.First.String()+"-"+r.Last.String())
	}
	return text.String() + fill(loadBalancer, "<addresses>", asJSON(addresses))
}

// fill replaces in one pass, so that nothing in a value is taken for a blank. An image's blank has the last part of its name.
func fill(text string, blanksAndValues ...string) string {
	for _, image := range Images() {
		name, _, _ := strings.Cut(path.Base(image), ":")
		blanksAndValues = append(blanksAndValues, "<"+name+">", image)
	}
	return strings.NewReplacer(blanksAndValues...).Replace(text)
}

// asJSON is also YAML on one line.
func asJSON[T any](value T) string {
	data, _ := json.Marshal(value) // These types always encode.
	return string(data)
}
