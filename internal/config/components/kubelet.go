package components

import (
	"io/fs"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/catalog"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/upstream"
)

const (
	kubeletBinary = "kubelet"
	extraVariable = "KUBELET_EXTRA_ARGS"
)

// fieldOfFlag has the flags that stand for a field which a rule looks at. A flag wins over its field.
var fieldOfFlag = map[string]string{
	"allowed-unsafe-sysctls": "allowedUnsafeSysctls", "cgroup-driver": "cgroupDriver", "cgroup-root": "cgroupRoot", "cgroups-per-qos": "cgroupsPerQOS",
	"cluster-dns": "clusterDNS", "container-log-max-files": "containerLogMaxFiles", "container-log-max-size": "containerLogMaxSize",
	"container-runtime-endpoint": "containerRuntimeEndpoint", "cpu-cfs-quota-period": "cpuCFSQuotaPeriod", "cpu-manager-policy": "cpuManagerPolicy",
	"cpu-manager-policy-options": "cpuManagerPolicyOptions", "enforce-node-allocatable": "enforceNodeAllocatable", "event-burst": "eventBurst",
	"event-qps": "eventRecordQPS", "eviction-hard": "evictionHard", "eviction-minimum-reclaim": "evictionMinimumReclaim", "eviction-soft": "evictionSoft",
	"eviction-soft-grace-period": "evictionSoftGracePeriod", "hairpin-mode": "hairpinMode", "healthz-port": "healthzPort",
	"image-gc-high-threshold": "imageGCHighThresholdPercent", "image-gc-low-threshold": "imageGCLowThresholdPercent", "kube-api-burst": "kubeAPIBurst",
	"kube-api-qps": "kubeAPIQPS", "kube-reserved": "kubeReserved", "kube-reserved-cgroup": "kubeReservedCgroup", "max-open-files": "maxOpenFiles",
	"max-pods": "maxPods", "memory-manager-policy": "memoryManagerPolicy", "minimum-image-ttl-duration": "imageMinimumGCAge",
	"node-status-max-images": "nodeStatusMaxImages", "oom-score-adj": "oomScoreAdj", "pod-manifest-path": "staticPodPath", "pods-per-core": "podsPerCore",
	"port": "port", "protect-kernel-defaults": "protectKernelDefaults", "read-only-port": "readOnlyPort", "register-node": "registerNode",
	"registry-burst": "registryBurst", "registry-qps": "registryPullQPS", "reserved-cpus": "reservedSystemCPUs", "reserved-memory": "reservedMemory",
	"rotate-server-certificates": "serverTLSBootstrap", "runonce": "runOnce", "serialize-image-pulls": "serializeImagePulls", "system-cgroups": "systemCgroups",
	"system-reserved": "systemReserved", "system-reserved-cgroup": "systemReservedCgroup", "tls-cert-file": "tlsCertFile", "tls-cipher-suites": "tlsCipherSuites",
	"tls-min-version": "tlsMinVersion", "tls-private-key-file": "tlsPrivateKeyFile", "topology-manager-policy": "topologyManagerPolicy",
	"topology-manager-scope": "topologyManagerScope", "topology-manager-policy-options": "topologyManagerPolicyOptions", "qos-reserved": "qosReserved",
	"address": "address", "enable-server": "enableServer", "sync-frequency": "syncFrequency", "resolv-conf": "resolvConf", "image-service-endpoint": "imageServiceEndpoint",
}

// separators are those of the flags that hold a mapping.
var separators = map[string]string{
	"eviction-hard": "<", "eviction-soft": "<", "eviction-soft-grace-period": "=", "eviction-minimum-reclaim": "=",
	"kube-reserved": "=", "system-reserved": "=", "cpu-manager-policy-options": "=", "topology-manager-policy-options": "=", "qos-reserved": "=",
}

// kubelet has its settings as fields, whether they are from the section, a patch or a flag.
type kubelet struct {
	*program
	flags *setting
	gates gates
}

// checkKubelet returns the settings that the kubelet ends up with.
func (c *checker) checkKubelet(disk fs.FS) *setting {
	section := c.Config.Get(upstream.KubeletSection)
	// A node that joins starts from its cluster's settings. A worker lays its section over them, and a control plane does not.
	p := &program{checker: c, title: "the kubelet", binary: kubeletBinary, partial: !c.founds || c.patches.unseen, settings: new(setting)}
	p.settings.overlay(settingOf(c.founder.Get(upstream.KubeletSection)))
	p.settings.overlay(settingOf(section))
	p.applies = func(s *setting) bool { return c.founds || c.Role == domain.RoleWorker || !under(s.at, section) }
	k := kubelet{program: p}
	for _, patch := range c.patches.of["kubeletconfiguration"] {
		k.applyPatch(patch)
	}
	k.applyFlags()
	if c.hasOtherFlags(disk) {
		k.doubt()
	}
	k.gates = gates{k.get("featureGates"), c.kubernetes(), catalog.Gates}
	k.checkGates(k.gates)
	k.checkValues()
	k.checkOwnFlags()
	k.checkShutdown()
	k.checkCgroups()
	k.checkEviction()
	k.checkManagers()
	k.checkPorts()
	k.advise()

	// The section that this role does not read may be read later, as by an init node that finds its cluster running.
	for _, name := range upstream.NodeSections {
		if other := c.Config.Get(name); other != upstream.NodeSection(c.Block) {
			unread := &program{checker: c, title: p.title, binary: p.binary, applies: func(*setting) bool { return false }}
			unread.checkFlags(flagsOf(other.Get("nodeRegistration", "kubeletExtraArgs"), true), c.kubernetes(), catalog.Kubelet)
		}
	}
	return k.settings
}

// hasOtherFlags reports whether the kubelet's unit may get flags from elsewhere than kubeadm.
func (c *checker) hasOtherFlags(disk fs.FS) bool {
	found := false
	yamltree.Walk(c.root, "", func(key string, n *yamltree.Node) {
		found = found || key == extraVariable || strings.Contains(n.Text, extraVariable)
	})
	for _, name := range []string{"/etc/default/kubelet", "/etc/sysconfig/kubelet"} {
		if disk != nil {
			_, flags, _ := strings.Cut(yamltree.TextOf(readText(disk, name)), extraVariable)
			found = found || strings.Contains(flags, "--")
		}
	}
	return found
}

func (k *kubelet) applyFlags() {
	k.flags = k.checkFlags(flagsOf(upstream.NodeSection(k.Block).Get("nodeRegistration", "kubeletExtraArgs"), true), k.kubernetes(), catalog.Kubelet)
	for _, flag := range k.flags.items {
		field := *flag
		if separator := separators[flag.name]; separator != "" {
			field = *flag.pairs(separator)
		}
		switch field.name = fieldOfFlag[flag.name]; {
		case flag.name == gatesFlag:
			// These alone add to their field.
			given := flag.pairs("=")
			given.name = "featureGates"
			k.settings.overlay(&setting{items: []*setting{given}})
		case flag.name == "config" || flag.name == "config-dir":
			// Those files win over the fields.
			k.doubt()
		case field.name != "":
			// systemd takes the quotes off.
			field.text = strings.Trim(field.text, `"'`)
			k.settings.set(&field)
		}
	}
}

// applyPatch takes what a patch sets. One that also removes something leaves the settings in doubt.
func (k *kubelet) applyPatch(p *patch) {
	if p == nil {
		k.doubt()
		return
	}
	if p.Kind != yamltree.List {
		k.merge(p.at, p.Node)
	}
	for _, operation := range p.Items {
		keys, mapping := yamltree.AsMapping(operation)
		if mapping != nil {
			// Unlike a merge, it replaces a mapping whole.
			k.settings.drop(keys)
		}
		k.merge(p.at, mapping)
	}
}

func (k *kubelet) merge(at *reading.Entry, mapping *yamltree.Node) {
	removes := mapping == nil
	yamltree.Walk(mapping, "", func(key string, n *yamltree.Node) {
		removes = removes || n.Kind == yamltree.Null || strings.HasPrefix(key, "$")
	})
	if removes {
		k.doubt()
		return
	}
	decoded := *at
	k.DecodeLoosely(&decoded, mapping, k.Schema.Shape.At("config."+upstream.KubeletSection).Shape)
	k.settings.overlay(settingOf(&decoded))
}

// doubt is for a patch or a file whose effect is not known. Only flags are certain after it.
func (k *kubelet) doubt() {
	k.partial, k.applies = true, func(s *setting) bool { return s.flag }
}

// field is a setting, or nil where a zero in a field asks for the default. A flag's zero is meant.
func (k kubelet) field(path string) *setting {
	s := k.get(path)
	if number, ok := s.number(); s != nil && !s.flag && (ok && number == 0 || s.text == "" && len(s.items) == 0) {
		return nil
	}
	return s
}
