//go:build kubeadmcompat

package kubeadm_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/catalog"
)

const (
	nodeAddress = "192.0.2.11"
	patchDir    = "/run/patches"
)

// sample is one generated config. Its parts do not know which of their values are good.
type sample struct {
	*rand.Rand
	minor    int
	sections domain.Document
	patches  map[string]string
	told     []string
}

// draw is one part, with the seed of its choices.
type draw struct {
	part int
	seed uint64
}

// generated has up to three parts that are sound, and mostly one more that is left to chance.
// A refusal so has one cause, and a second fault cannot hide that it is wrong.
func generated(seed uint64, minor int, sound func(*sample) bool) *sample {
	random := rand.New(rand.NewPCG(seed, 0))
	order := random.Perm(len(parts))
	var draws []draw
	for _, part := range order[1:9] {
		if more := append(slices.Clone(draws), draw{part, random.Uint64()}); len(more) <= 3 && sound(assembled(more, minor)) {
			draws = more
		}
	}
	if random.IntN(8) > 0 {
		draws = append(draws, draw{order[0], random.Uint64()})
	}
	return assembled(draws, minor)
}

func assembled(draws []draw, minor int) *sample {
	s := &sample{minor: minor, sections: domain.Document{}, patches: map[string]string{}}
	// What a node needs on a disk that it shares with the host.
	s.sections.Set(map[string]any{"memory.available": "100Mi", "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}, "kubeletConfiguration", "evictionHard")
	s.sections.Set("10.244.0.0/16", "clusterConfiguration", "networking", "podSubnet")
	for _, d := range draws {
		s.Rand = rand.New(rand.NewPCG(d.seed, 0))
		parts[d.part](s)
	}
	if len(s.patches) > 0 {
		s.sections.Set(patchDir, "initConfiguration", "patches", "directory")
	}
	return s
}

func pick[T any](s *sample, choices ...T) T { return choices[s.IntN(len(choices))] }

// maybe does something half of the time.
func (s *sample) maybe(do func()) {
	if s.IntN(2) == 0 {
		do()
	}
}

func (s *sample) tell(format string, args ...any) {
	s.told = append(s.told, fmt.Sprintf(format, args...))
}

func (s *sample) add(item any, path ...string) {
	items, _ := s.sections.Get(path...).([]any)
	s.sections.Set(append(items, item), path...)
}

func (s *sample) patch(target, kind string, content any) {
	text, _ := json.Marshal(content) // It is made of maps, lists and texts.
	s.patches[fmt.Sprintf("%s%d+%s.yaml", target, len(s.patches), kind)] = string(text)
}

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	etcd              = "etcd"
	kubelet           = "kubelet"
)

var argsOf = map[string]string{
	apiServer: "clusterConfiguration.apiServer.extraArgs", controllerManager: "clusterConfiguration.controllerManager.extraArgs",
	scheduler: "clusterConfiguration.scheduler.extraArgs", etcd: "clusterConfiguration.etcd.local.extraArgs",
	kubelet: "initConfiguration.nodeRegistration.kubeletExtraArgs",
}

// flag gives a program one of some values, now and then by a patch.
func (s *sample) flag(program, name string, values ...string) {
	value := pick(s, values...)
	if program != kubelet && s.IntN(6) == 0 {
		s.tell("%s --%s=%s by a patch", program, name, value)
		s.patch(program, "json", []any{map[string]any{"op": "add", "path": "/spec/containers/0/command/-", "value": "--" + name + "=" + value}})
		return
	}
	s.tell("%s --%s=%s", program, name, value)
	s.add(map[string]any{"name": name, "value": value}, strings.Split(argsOf[program], ".")...)
}

// field gives the kubelet one of some values in its section, in a patch of either type, or as the flag if there is one.
func (s *sample) field(name, flag string, values ...any) {
	switch value, way := pick(s, values...), s.IntN(6); {
	case way < 2 && flag != "":
		s.flag(kubelet, flag, asFlag(value, flag))
	case way == 2:
		s.tell("%s: %v by a merge", name, value)
		s.patch("kubeletconfiguration", "merge", map[string]any{name: value})
	case way == 3:
		s.tell("%s: %v by a JSON patch", name, value)
		s.patch("kubeletconfiguration", "json", []any{map[string]any{"op": "add", "path": "/" + name, "value": value}})
	default:
		s.tell("%s: %v", name, value)
		s.sections.Set(value, "kubeletConfiguration", name)
	}
}

type (
	list  = []any
	pairs = map[string]any
)

func asFlag(value any, flag string) string {
	var words []string
	switch value := value.(type) {
	case list:
		for _, item := range value {
			words = append(words, fmt.Sprint(item))
		}
	case pairs:
		for key, item := range value {
			words = append(words, key+map[bool]string{true: "<", false: "="}[flag == "eviction-hard" || flag == "eviction-soft"]+fmt.Sprint(item))
		}
		slices.Sort(words)
	default:
		return fmt.Sprint(value)
	}
	return strings.Join(words, ",")
}

// name is one of a table's, of this minor three times in four and otherwise of another. It is misspelt now and then.
func (s *sample) name(table catalog.Table, sort catalog.Sort, minor int) string {
	var names []string
	present := s.IntN(4) > 0
	for name, entry := range table.All(sort, minor) {
		if entry.Has == present && !strings.HasPrefix(name, "All") {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "NoSuchName"
	}
	name := pick(s, names...)
	if i := s.IntN(len(name)); s.IntN(10) == 0 {
		name = name[:i] + "q" + name[i+1:]
	}
	return name
}

// absentFlag is one that only other minors have. A present one could not be given a value blindly.
func (s *sample) absentFlag(program string, table catalog.Table, minor int) {
	var names []string
	for name, entry := range table.All(catalog.Flag, minor) {
		if !entry.Has {
			names = append(names, name)
		}
	}
	s.flag(program, pick(s, names...), "1")
}

func (s *sample) gate() (name string, on bool) {
	return s.name(catalog.Gates, catalog.Gate, s.minor), s.IntN(2) == 0
}

func (s *sample) gateFlag(program string) {
	name, on := s.gate()
	s.flag(program, "feature-gates", fmt.Sprintf("%s=%t", name, on))
}

func (s *sample) volume(readOnly bool) {
	s.tell("a volume for /opt/files")
	if s.IntN(3) == 0 {
		s.patch(apiServer, "strategic", pairs{"spec": pairs{
			"containers": list{pairs{"name": apiServer, "volumeMounts": list{pairs{"name": "files", "mountPath": "/opt/files", "readOnly": readOnly}}}},
			"volumes":    list{pairs{"name": "files", "hostPath": pairs{"path": "/opt/files"}}},
		}})
	} else if s.sections.Get("clusterConfiguration", "apiServer", "extraVolumes") == nil {
		s.add(pairs{"name": "files", "hostPath": "/opt/files", "mountPath": "/opt/files", "readOnly": readOnly}, "clusterConfiguration", "apiServer", "extraVolumes")
	}
}

const (
	rsaCipher   = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
	otherCipher = "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"
)

// parts each touch settings that belong together.
var parts = []func(s *sample){
	func(s *sample) { name, on := s.gate(); s.field("featureGates", "feature-gates", pairs{name: on}) },
	func(s *sample) { s.gateFlag(apiServer) },
	func(s *sample) { s.gateFlag(controllerManager) },
	func(s *sample) { s.gateFlag(scheduler) },
	func(s *sample) {
		program := pick(s, apiServer, controllerManager, scheduler, kubelet)
		tables := map[string]catalog.Table{apiServer: catalog.APIServer, controllerManager: catalog.ControllerManager, scheduler: catalog.Scheduler, kubelet: catalog.Kubelet}
		s.absentFlag(program, tables[program], s.minor)
	},
	func(s *sample) {
		s.flag(pick(s, apiServer, controllerManager, scheduler, kubelet), pick(s, "v", "v", "vv"), "2", "2", "high")
	},

	func(s *sample) {
		s.field("imageGCHighThresholdPercent", "image-gc-high-threshold", 70, 80, 90, 100, 101)
		s.maybe(func() { s.field("imageGCLowThresholdPercent", "image-gc-low-threshold", 0, 60, 75, 95) })
	},
	func(s *sample) {
		s.field("imageMaximumGCAge", "", "1m", "10m", "24h")
		s.maybe(func() { s.field("imageMinimumGCAge", "minimum-image-ttl-duration", "30s", "1h") })
	},
	func(s *sample) {
		s.field("maxParallelImagePulls", "", 0, 1, 4, 8)
		s.maybe(func() { s.field("serializeImagePulls", "serialize-image-pulls", true, false) })
	},
	func(s *sample) {
		s.field("cpuManagerPolicy", "cpu-manager-policy", "static", "static", "none")
		s.maybe(func() { s.field("systemReserved", "system-reserved", pairs{"cpu": "500m"}, pairs{"memory": "300Mi"}) })
		s.maybe(func() { s.field("reservedSystemCPUs", "reserved-cpus", "0", "0", "first") })
	},
	func(s *sample) {
		s.field("kubeReserved", "kube-reserved", pairs{"memory": "200Mi"}, pairs{"pid": "100"}, pairs{"mem": "200Mi"}, pairs{"cpu": "-1"})
	},
	func(s *sample) {
		signal := pick(s, "memory.available", "nodefs.available", "pid.available", "memory.availble")
		s.field("evictionSoft", "eviction-soft", pairs{signal: "1%"}, pairs{signal: "100"}, pairs{signal: "120%"})
		if s.IntN(4) > 0 {
			s.field("evictionSoftGracePeriod", "eviction-soft-grace-period", pairs{signal: "1m"}, pairs{signal: "90s"}, pairs{signal: "90"})
		}
	},
	func(s *sample) {
		s.field("evictionMinimumReclaim", "eviction-minimum-reclaim", pairs{"memory.available": "0Mi"}, pairs{"nodefs.available": "1Gi"}, pairs{"nodefs.free": "1Gi"})
	},
	func(s *sample) {
		s.field("enforceNodeAllocatable", "enforce-node-allocatable", list{"pods"}, list{"none"}, list{"pods", "none"}, list{"pods", "system-reserved"}, list{"pod"}, list{"pods", "pods"})
	},
	func(s *sample) {
		s.field("shutdownGracePeriod", "", "30s", "5m", "500ms", "0s")
		s.maybe(func() { s.field("shutdownGracePeriodCriticalPods", "", "10s", "90s") })
	},
	func(s *sample) { s.field("featureGates", "feature-gates", pairs{"GracefulNodeShutdown": false}) },
	func(s *sample) {
		s.field("containerLogMaxFiles", "container-log-max-files", 1, 2, 10)
		s.maybe(func() { s.field("containerLogMaxSize", "container-log-max-size", "10Mi", "50Mi", "10MB") })
	},
	func(s *sample) { s.field("cpuCFSQuotaPeriod", "cpu-cfs-quota-period", "100ms", "100ms", "20ms") },
	func(s *sample) {
		s.field("memorySwap", "", pairs{"swapBehavior": "NoSwap"}, pairs{"swapBehavior": "LimitedSwap"}, pairs{"swapBehavior": "UnlimitedSwap"})
	},
	func(s *sample) {
		s.field("allowedUnsafeSysctls", "allowed-unsafe-sysctls", list{"net.core.somaxconn"}, list{"kernel.msg*"}, list{"vm.swappiness"})
	},
	func(s *sample) {
		s.field("cpuManagerPolicy", "cpu-manager-policy", "static")
		s.field("reservedSystemCPUs", "reserved-cpus", "0")
		s.field("cpuManagerPolicyOptions", "cpu-manager-policy-options", pairs{s.name(catalog.Kubelet, catalog.CPUOption, s.minor): "false"})
	},
	func(s *sample) {
		s.field("topologyManagerPolicy", "topology-manager-policy", "none", "best-effort")
		s.field("topologyManagerPolicyOptions", "topology-manager-policy-options", pairs{"prefer-closest-numa-nodes": "true"}, pairs{"prefer-closest": "true"})
	},
	func(s *sample) {
		s.field("qosReserved", "qos-reserved", pairs{"memory": "50%"}, pairs{"memory": "50"}, pairs{"cpu": "50%"})
	},
	func(s *sample) { s.field("syncFrequency", "sync-frequency", "30s", "-1s") },
	func(s *sample) { s.flag(kubelet, "authorization-mode", "Webhook", "RBAC") },
	func(s *sample) { s.flag(kubelet, "register-with-taints", "a=b:NoSchedule", "a=b") },
	func(s *sample) {
		s.field("cgroupsPerQOS", "cgroups-per-qos", false)
		s.maybe(func() { s.field("enforceNodeAllocatable", "enforce-node-allocatable", list{}, list{"none"}) })
	},
	func(s *sample) { s.flag(kubelet, "cloud-provider", "", "aws") },
	func(s *sample) { s.flag(kubelet, "image-credential-provider-config", "", "/opt/files/audit.yaml") },
	func(s *sample) {
		s.flag(kubelet, "exit-on-lock-contention", "true")
		s.maybe(func() { s.flag(kubelet, "lock-file", "/run/kubelet.lock") })
	},
	func(s *sample) { s.field("maxPods", "max-pods", 30, 110, 250, 400) },
	func(s *sample) { s.field("eventBurst", "event-burst", 0, 50, -1) },
	func(s *sample) { s.field("readOnlyPort", "read-only-port", 0, 10255, 10250) },
	func(s *sample) { s.field("tlsMinVersion", "tls-min-version", "VersionTLS12", "VersionTLS13", "TLS1.2") },
	func(s *sample) {
		s.field("tlsCipherSuites", "tls-cipher-suites", list{rsaCipher}, list{rsaCipher, otherCipher}, list{otherCipher}, list{"AES256-SHA"})
	},

	func(s *sample) {
		s.flag(apiServer, "enable-admission-plugins", "NodeRestriction,"+s.name(catalog.APIServer, catalog.Plugin, s.minor))
		s.maybe(func() {
			s.flag(apiServer, "disable-admission-plugins", "DefaultStorageClass", "PodSecurity", "NodeRestriction")
		})
	},
	func(s *sample) {
		s.flag(apiServer, "runtime-config", s.name(catalog.APIServer, catalog.API, s.minor)+"=true")
	},
	func(s *sample) {
		s.flag(pick(s, apiServer, controllerManager, scheduler), "show-hidden-metrics-for-version", fmt.Sprint("1.", s.minor-1), fmt.Sprint("1.", s.minor-2))
	},
	func(s *sample) { s.flag(apiServer, "advertise-address", nodeAddress, "2001:db8::11") },
	func(s *sample) { s.flag(apiServer, "endpoint-reconciler-type", "lease", "leases") },
	func(s *sample) { s.flag(apiServer, "storage-backend", "etcd3", "etcd2") },
	func(s *sample) {
		s.flag(apiServer, "tls-sni-cert-key", "/etc/kubernetes/pki/ca.crt,/etc/kubernetes/pki/ca.key:a.example.com", "/opt/files/ca.crt,/etc/kubernetes/pki/ca.key:a.example.com")
	},
	func(s *sample) { s.flag(apiServer, "secure-port", "6443", "7443") },
	func(s *sample) { s.flag(apiServer, "anonymous-auth", "true", "false") },
	func(s *sample) {
		s.flag(apiServer, "authorization-mode", "Node,RBAC", "RBAC,Node", "Node,RBAC,Webhook", "Node,RBAC,RBAC", "Node,Rbac")
	},
	func(s *sample) {
		s.flag(apiServer, "audit-policy-file", "/etc/kubernetes/pki/audit.yaml", "/opt/files/audit.yaml")
		s.flag(apiServer, "audit-log-path", "-", "-", "/opt/files/audit.log")
		s.maybe(func() { s.flag(apiServer, "audit-log-maxage", "30", "-1", "30d") })
		s.maybe(func() { s.volume(s.IntN(3) == 0) })
	},
	func(s *sample) {
		s.maybe(func() {
			s.flag(apiServer, "authentication-config", "/etc/kubernetes/pki/authentication.yaml", "/opt/files/authentication.yaml")
		})
		s.maybe(func() {
			// Nothing listens there, and the API server starts all the same.
			s.flag(apiServer, "oidc-issuer-url", "https://127.0.0.1:1", "https://127.0.0.1:1", "http://127.0.0.1:1")
			if s.IntN(4) > 0 {
				s.flag(apiServer, "oidc-client-id", "shop")
			}
		})
	},
	func(s *sample) {
		s.flag(apiServer, "service-node-port-range", "30000-32767", "20000-40000", "30000:32767")
	},
	func(s *sample) { s.flag(apiServer, "request-timeout", "2m", "90s", "90") },
	func(s *sample) { s.flag(apiServer, "goaway-chance", "0.001", "0.02", "0.1") },
	func(s *sample) {
		s.flag(pick(s, apiServer, controllerManager, scheduler), "tls-cipher-suites", rsaCipher, rsaCipher+","+otherCipher, otherCipher, "AES256-SHA")
	},

	func(s *sample) {
		s.flag(controllerManager, "controllers", "*,bootstrapsigner,tokencleaner,"+pick(s, "", "-cronjob,", "-ttl,")+s.name(catalog.ControllerManager, catalog.Controller, s.minor))
	},
	func(s *sample) {
		s.maybe(func() {
			s.tell("dual stack")
			s.sections.Set("10.244.0.0/16,fd00:244::/56", "clusterConfiguration", "networking", "podSubnet")
			s.sections.Set("10.96.0.0/16,fd00:96::/112", "clusterConfiguration", "networking", "serviceSubnet")
		})
		s.flag(controllerManager, pick(s, "node-cidr-mask-size", "node-cidr-mask-size-ipv4"), "23", "25", "12")
		s.maybe(func() { s.flag(controllerManager, "node-cidr-mask-size-ipv6", "64", "60") })
	},
	func(s *sample) {
		program := pick(s, controllerManager, scheduler)
		s.flag(program, "leader-elect-renew-deadline", "2s", "12s", "40s")
		s.maybe(func() { s.flag(program, "leader-elect-lease-duration", "60s", "60s", "10s") })
	},
	func(s *sample) { s.flag(scheduler, "secure-port", "10259", "10259", "10260") },
	func(s *sample) {
		s.flag(controllerManager, "root-ca-file", "/etc/kubernetes/pki/ca.crt", "/opt/files/ca.crt")
	},

	func(s *sample) { s.absentFlag(etcd, catalog.Etcd, catalog.EtcdOf(s.minor)) },
	func(s *sample) {
		s.flag(etcd, "heartbeat-interval", "150", "200", "400", "500ms")
		s.maybe(func() { s.flag(etcd, "election-timeout", "2000", "2500", "60000") })
	},
	func(s *sample) { s.flag(etcd, "quota-backend-bytes", "4294967296", "8589934592", "8GB") },
	func(s *sample) {
		s.flag(etcd, "auto-compaction-retention", "1", "8h", "1d")
		s.maybe(func() { s.flag(etcd, "auto-compaction-mode", "periodic", "hourly") })
	},
	func(s *sample) {
		s.flag(etcd, "listen-metrics-urls", "http://0.0.0.0:2381", "http://127.0.0.1:2391", "0.0.0.0:2381")
	},
	func(s *sample) {
		s.flag(etcd, "listen-client-urls", "https://0.0.0.0:2379", "https://"+nodeAddress+":2379")
	},
	func(s *sample) {
		s.flag(etcd, pick(s, "experimental-initial-corrupt-check", "experimental-compact-hash-check-enabled"), "true")
	},
	func(s *sample) {
		s.flag(etcd, pick(s, "experimental-", "")+"watch-progress-notify-interval", "10s")
	},
	func(s *sample) {
		name := pick(s, "ETCD_SNAPSHOT_COUNT", "ETCD_MAX_TXN_OPS")
		s.tell("%s for etcd", name)
		s.add(pairs{"name": name, "value": "500"}, "clusterConfiguration", "etcd", "local", "extraEnvs")
	},
	func(s *sample) { s.flag(etcd, "log-level", "warn", "error", "verbose") },
}
