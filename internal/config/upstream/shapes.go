package upstream

import (
	"reflect"
	"strings"

	logsv1 "k8s.io/component-base/logs/api/v1"
	kubeproxyv1 "k8s.io/kube-proxy/config/v1alpha1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	tokenv1 "k8s.io/kubernetes/cmd/kubeadm/app/apis/bootstraptoken/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta3"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"

	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/shape"
)

// PinnedMinor is the Kubernetes minor of the API types in go.mod.
const PinnedMinor = 36

// The sections of `config` that hold a Kubernetes document.
const (
	ClusterSection   = "clusterConfiguration"
	initSection      = "initConfiguration"
	joinSection      = "joinConfiguration"
	KubeletSection   = "kubeletConfiguration"
	KubeProxySection = "kubeProxyConfiguration"
)

// NodeSections are the two that describe a node.
var NodeSections = []string{initSection, joinSection}

// documentType ties a section to its Kubernetes type, whose name is the document's kind.
type documentType struct {
	Section     string
	Current     reflect.Type
	older       reflect.Type // v1beta3, for kubeadm's own documents
	apiVersions []string
}

var (
	kubeadmAPIs   = []string{render.V1Beta4, render.V1Beta3}
	DocumentTypes = []documentType{
		{ClusterSection, reflect.TypeFor[v1beta4.ClusterConfiguration](), reflect.TypeFor[v1beta3.ClusterConfiguration](), kubeadmAPIs},
		{initSection, reflect.TypeFor[v1beta4.InitConfiguration](), reflect.TypeFor[v1beta3.InitConfiguration](), kubeadmAPIs},
		{joinSection, reflect.TypeFor[v1beta4.JoinConfiguration](), reflect.TypeFor[v1beta3.JoinConfiguration](), kubeadmAPIs},
		{KubeletSection, reflect.TypeFor[kubeletv1.KubeletConfiguration](), nil, []string{render.KubeletAPIVersion}},
		{KubeProxySection, reflect.TypeFor[kubeproxyv1.KubeProxyConfiguration](), nil, []string{render.KubeProxyAPIVersion}},
	}
)

// The tables below add what the Kubernetes types do not say. Paths start at a
// section; "node" stands for both initConfiguration and joinConfiguration.

// firstMinors has the fields that came after 1.29, beyond those that v1beta4 brought.
var firstMinors = map[int][]string{
	30: {
		"kubeletConfiguration.podLogsDir", "kubeletConfiguration.containerLogMaxWorkers",
		"kubeletConfiguration.containerLogMonitorInterval", "kubeletConfiguration.logging.options.text",
		"kubeProxyConfiguration.logging.options.text",
	},
	31: {
		"kubeletConfiguration.failCgroupV1", "kubeProxyConfiguration.windowsRunAsService",
		"initConfiguration.timeouts.discovery", "joinConfiguration.timeouts.controlPlaneComponentHealthCheck",
		"node.timeouts.kubeletHealthCheck", "node.timeouts.kubernetesAPICall", "node.timeouts.etcdAPICall",
		"node.timeouts.tlsBootstrap", "node.timeouts.upgradeManifests",
	},
	32: {"kubeletConfiguration.singleProcessOOMKill", "kubeletConfiguration.crashLoopBackOff"},
	33: {
		"kubeletConfiguration.imagePullCredentialsVerificationPolicy", "kubeletConfiguration.userNamespaces",
		"kubeletConfiguration.preloadedImagesVerificationAllowlist", "kubeletConfiguration.mergeDefaultEvictionSettings",
	},
	35: {"clusterConfiguration.etcd.external.httpEndpoints"},
	36: {"kubeletConfiguration.tlsCurvePreferences", "kubeletConfiguration.memoryReservationPolicy"},
}

var absolutePaths = []string{
	"clusterConfiguration.certificatesDir", "clusterConfiguration.etcd.local.dataDir",
	"clusterConfiguration.etcd.external.caFile", "clusterConfiguration.etcd.external.certFile",
	"clusterConfiguration.etcd.external.keyFile",
	"component.extraVolumes.hostPath", "component.extraVolumes.mountPath",
	"node.patches.directory", "joinConfiguration.caCertPath",
	"kubeletConfiguration.staticPodPath", "kubeletConfiguration.podLogsDir", "kubeletConfiguration.resolvConf",
	"kubeletConfiguration.tlsCertFile", "kubeletConfiguration.tlsPrivateKeyFile",
	"kubeletConfiguration.volumePluginDir", "kubeletConfiguration.authentication.x509.clientCAFile",
}

const taintEffects = "NoSchedule PreferNoSchedule NoExecute"

var choices = map[string]string{
	"clusterConfiguration.encryptionAlgorithm":       "RSA-2048 RSA-3072 RSA-4096 ECDSA-P256 ECDSA-P384",
	"component.extraVolumes.pathType":                "DirectoryOrCreate Directory FileOrCreate File Socket CharDevice BlockDevice",
	"node.nodeRegistration.imagePullPolicy":          "Always IfNotPresent Never",
	"node.nodeRegistration.taints.effect":            taintEffects,
	"kubeletConfiguration.registerWithTaints.effect": taintEffects,
	"kubeletConfiguration.cgroupDriver":              "systemd cgroupfs",
	"kubeletConfiguration.authorization.mode":        "Webhook AlwaysAllow",
	"kubeletConfiguration.hairpinMode":               "promiscuous-bridge hairpin-veth none",
	"kubeletConfiguration.cpuManagerPolicy":          "none static",
	"kubeletConfiguration.memoryManagerPolicy":       "None Static",
	"kubeletConfiguration.topologyManagerPolicy":     "none best-effort restricted single-numa-node",
	"kubeletConfiguration.topologyManagerScope":      "container pod",
	"kubeProxyConfiguration.mode":                    "iptables ipvs nftables",
}

var requiredFields = []string{
	"clusterConfiguration.etcd.external.endpoints",
	"component.extraVolumes.name", "component.extraVolumes.hostPath", "component.extraVolumes.mountPath",
	"component.extraEnvs.name", "node.nodeRegistration.taints.key", "node.nodeRegistration.taints.effect",
	"joinConfiguration.discovery.file.kubeConfigPath",
}

// shorthands are the path beginnings that stand for several places.
var shorthands = map[string][]string{
	"node":      {initSection, joinSection},
	"component": {ClusterSection + ".apiServer", ClusterSection + ".controllerManager", ClusterSection + ".scheduler"},
}

// Describe gives the sections of a block's `config` their Kubernetes types, and returns the block's schema.
func Describe(block *shape.Shape) *reading.Schema {
	schema, config := &reading.Schema{Shape: block, Minor: PinnedMinor, Unread: []string{"UpgradeConfiguration", "ResetConfiguration"}}, block.At("config")
	config.Kind = shape.Sections
	for _, t := range DocumentTypes {
		schema.Kinds = append(schema.Kinds, reading.Kind{Name: t.Current.Name(), Section: t.Section})
		section := config.At(t.Section)
		section.Shape = shape.Of(t.Current, specialShape)
		if t.older != nil {
			addV1Beta3(section.Shape, shape.Of(t.older, specialShape))
		}
	}

	each := func(paths []string, change func(*shape.Field)) {
		for _, path := range paths {
			first, rest, _ := strings.Cut(path, ".")
			places, ok := shorthands[first]
			if !ok {
				places = []string{first}
			}
			for _, place := range places {
				change(config.At(place + "." + rest))
			}
		}
	}
	// v1beta3 holds one timeout of each document elsewhere; firstMinors has the others.
	each([]string{"node.timeouts"}, func(f *shape.Field) { f.Since = 0 })
	for minor, paths := range firstMinors {
		each(paths, func(f *shape.Field) { f.Since = minor })
	}
	for path, values := range choices {
		each([]string{path}, func(f *shape.Field) { f.Choices, f.Upstream = strings.Fields(values), true })
	}
	each(absolutePaths, func(f *shape.Field) { f.Path = true })
	each(requiredFields, func(f *shape.Field) { f.Required = true })
	return schema
}

func specialShape(t reflect.Type) *shape.Shape {
	switch t {
	case reflect.TypeFor[[]v1beta4.Arg]():
		return &shape.Shape{Kind: shape.Args}
	case reflect.TypeFor[logsv1.TimeOrMetaDuration]():
		return &shape.Shape{Kind: shape.DurationOrNanoseconds}
	case reflect.TypeFor[tokenv1.BootstrapTokenString]():
		return &shape.Shape{Kind: shape.Text}
	}
	return nil
}

// addV1Beta3 marks the fields that v1beta3 lacks, and adds those that only it has.
func addV1Beta3(current, older *shape.Shape) {
	for _, field := range current.Fields {
		if old := older.Field(field.Name); old == nil {
			field.Since = render.FirstV1Beta4Minor
		} else {
			addV1Beta3(field.Shape, old.Shape)
		}
	}
	for _, old := range older.Fields {
		if current.Field(old.Name) == nil {
			current.Fields = append(current.Fields, old)
		}
	}
}
