package settings

import (
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/config/render"
)

// Shared are the settings of a whole cluster.
type Shared struct {
	Cluster, Kubelet, KubeProxy domain.Document
}

// Node is everything that one node's components are made from. Nodes store it.
type Node struct {
	// Cluster is nil on a worker.
	Cluster domain.Document `json:"cluster,omitempty"`
	Kubelet domain.Document `json:"kubelet,omitempty"`
	// OwnKubelet is a worker's own kubeletConfiguration, which is laid over Kubelet.
	OwnKubelet  domain.Document     `json:"ownKubelet,omitempty"`
	KubeletArgs map[string][]string `json:"kubeletArgs,omitempty"`
	// Patches has a hash of the patch files of each component that has any.
	Patches map[part.Name]string `json:"patches,omitempty"`
}

// Change is one changed setting and what it reaches. It carries no value, since values may be secret.
type Change struct {
	Key     string
	Reaches []part.Name
}

func (c Change) String() string {
	if len(c.Reaches) == 0 {
		return c.Key + ": stored, restarts nothing"
	}
	effects := make([]string, len(c.Reaches))
	for i, component := range c.Reaches {
		effects[i] = "restarts " + string(component)
		if component == part.APIServerCertificate || component == part.EtcdCertificates {
			effects[i] = "reissues " + string(component)
		}
	}
	return c.Key + ": " + strings.Join(effects, ", ")
}

// Reached reports whether any of changes reaches component.
func Reached(changes []Change, component part.Name) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return slices.Contains(c.Reaches, component) })
}

// clusterReach maps keys of ClusterConfiguration to components. The first matching prefix counts.
var clusterReach = []struct {
	prefix  string
	reaches []part.Name
}{
	{"apiServer.certSANs", []part.Name{part.APIServerCertificate}},
	{"apiServer.timeoutForControlPlane", nil},
	{"apiServer", []part.Name{part.APIServer}},
	{"controllerManager", []part.Name{part.ControllerManager}},
	{"scheduler", []part.Name{part.Scheduler}},
	{"etcd.local.serverCertSANs", []part.Name{part.EtcdCertificates}},
	{"etcd.local.peerCertSANs", []part.Name{part.EtcdCertificates}},
	{"etcd.local", []part.Name{part.Etcd}},
	{"etcd.external", []part.Name{part.APIServer}},
	{"controlPlaneEndpoint", []part.Name{part.APIServerCertificate}},
	{"clusterName", []part.Name{part.ControllerManager}},
	{"networking.podSubnet", []part.Name{part.ControllerManager}},
	{"imageRepository", part.StaticPods},
	{"featureGates.RootlessControlPlane", part.StaticPods},
}

func reachOf(key string) []part.Name {
	for _, rule := range clusterReach {
		if strings.HasPrefix(key, rule.prefix) {
			return rule.reaches
		}
	}
	return nil
}

// changesTo lists what differs between n and target.
func (n Node) changesTo(target Node) []Change {
	var changes []Change
	for _, edit := range Diff(n.Cluster, target.Cluster) {
		changes = append(changes, Change{"clusterConfiguration." + edit.Key(), reachOf(edit.Key())})
	}
	for _, edit := range Diff(n.effectiveKubelet(), target.effectiveKubelet()) {
		changes = append(changes, Change{"kubeletConfiguration." + edit.Key(), []part.Name{part.Kubelet}})
	}
	for _, name := range sortedKeys(n.KubeletArgs, target.KubeletArgs) {
		if !slices.Equal(n.KubeletArgs[name], target.KubeletArgs[name]) {
			changes = append(changes, Change{"nodeRegistration.kubeletExtraArgs[" + name + "]", []part.Name{part.Kubelet}})
		}
	}
	for _, component := range append(slices.Clone(part.StaticPods), part.Kubelet) {
		if n.Patches[component] != target.Patches[component] && (component == part.Kubelet || target.Cluster != nil) {
			changes = append(changes, Change{"patches[" + string(component) + "]", []part.Name{component}})
		}
	}
	return changes
}

func (n Node) effectiveKubelet() domain.Document { return Apply(n.Kubelet, Diff(nil, n.OwnKubelet)) }

// KubeletArgs are the file's kubeletExtraArgs for this node, by name.
func KubeletArgs(file domain.ClusterContext) map[string][]string {
	args := map[string][]string{}
	entries, _ := file.NodeDocument().Get("nodeRegistration", "kubeletExtraArgs").([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		arg := domain.Document(fields)
		args[arg.Text("name")] = append(args[arg.Text("name")], arg.Text("value"))
	}
	return args
}

// OwnKubelet is the part of the file that only this node's kubelet gets. A
// control plane has none: its kubeletConfiguration is the cluster's.
func OwnKubelet(file domain.ClusterContext) domain.Document {
	if file.Role.IsControlPlane() {
		return nil
	}
	return render.KubeletPatch(file)
}
