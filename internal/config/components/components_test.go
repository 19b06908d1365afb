package components_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config"
)

type verdict string

const (
	fine    verdict = "fine"
	warned  verdict = "warned"
	refused verdict = "refused"
)

// file is a cloud-config. Its zero value is that of a founder on 1.34.
type file struct {
	role, version   string
	sections, other string
	options         config.Options
}

func (f file) load(t *testing.T) config.Result {
	t.Helper()
	if f.role == "" {
		f.role = "init"
	}
	if f.version == "" {
		f.version = "1.34.3"
	}
	var err error
	if f.options.Version, err = domain.ParseVersion(f.version); err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf("#cloud-config\ncluster:\n  role: %s\n  cluster_token: a-token-for-tests\n  control_plane_host: 192.0.2.100\n  config: {%s}\n%s\n", f.role, f.sections, f.other)
	return config.Load("f.yaml", []byte(text), f.options)
}

func (f file) check(t *testing.T, want verdict, says string) {
	t.Helper()
	result, got := f.load(t), fine
	findings := fmt.Sprint(result.Warnings)
	if len(result.Problems) > 0 {
		got, findings = refused, fmt.Sprint(result.Problems)
	} else if len(result.Warnings) > 0 {
		got = warned
	}
	if got != want || strings.Contains(fmt.Sprint(result.Warnings), "as a bug") || !strings.Contains(findings, says) {
		t.Errorf("%s %s %s\n%s\ngot %s: %s\nwant %s: %s", f.role, f.version, f.sections, f.other, got, findings, want, says)
	}
}

func in(section, content string) string { return section + ": {" + content + "}" }
func kubelet(fields string) string      { return in("kubeletConfiguration", fields) }
func cluster(fields ...string) string   { return in("clusterConfiguration", strings.Join(fields, ", ")) }
func args(owner, flags string) string   { return in(owner, in("extraArgs", flags)) }
func api(flags string) string           { return cluster(args("apiServer", flags)) }
func etcd(flags string) string          { return cluster(in("etcd", args("local", flags))) }
func pods(subnet string) string         { return in("networking", "podSubnet: '"+subnet+"'") }
func manager(flags string) string       { return args("controllerManager", flags) }
func both(a, b string) string           { return a + ", " + b }
func kubeletFlags(flags string) string {
	return in("initConfiguration", in("nodeRegistration", in("kubeletExtraArgs", flags)))
}

func TestNames(t *testing.T) {
	const static = "cpuManagerPolicy: static, reservedSystemCPUs: '0', "
	for _, tt := range []struct {
		version, sections string
		want              verdict
		says              string
	}{
		{"1.32.3", api("cloud-provider: external"), fine, ""},
		{"1.33.4", api("cloud-provider: external"), refused, "dropped in Kubernetes 1.33"},
		{"", api("insecure-port: '0'"), refused, "dropped in Kubernetes 1.24"},
		{"", api("audit-log-maxag: '3'"), refused, "did you mean audit-log-maxage?"},
		{"", api("max_requests_inflight: '300'"), fine, ""},
		{"", api("max-pods: '3'"), refused, `there is no flag "max-pods"`},
		{"1.29.4", api("emulated-version: '1.29'"), refused, "comes only with Kubernetes 1.31"},
		{"", api("profiling: 'no'"), refused, "true or false"},
		{"", api("event-ttl: $(TTL)"), fine, ""},
		{"", cluster(manager("pod-eviction-timeout: 1m")), refused, "in Kubernetes 1.29 or earlier"},
		{"", cluster(args("scheduler", "address: 0.0.0.0")), refused, "the scheduler would exit"},
		{"", api("enable-admission-plugins: 'NodeRestriction,PodSecurityPolicy'"), refused, "dropped in Kubernetes 1.25"},
		{"", cluster(manager("controllers: '*,bootstrapsigner,tokencleaner,-cronjob'")), fine, ""},
		{"", cluster(manager("controllers: '*,bootstrapsigner,tokencleaner,-cronjobs'")), refused, "did you mean cronjob?"},
		{"1.33.4", etcd("enable-v2: 'false'"), fine, ""},
		{"", etcd("enable-v2: 'false'"), refused, "dropped in etcd 3.6"},
		{"", cluster("etcd: {local: {imageTag: 3.5.24-0, extraArgs: {enable-v2: 'false'}}}"), fine, ""},
		{"1.37.2", etcd("experimental-watch-progress-notify-interval: 5s"), refused, "left is watch-progress-notify-interval"},
		{"", etcd("feature-gates: InitialCorruptCheck=true"), fine, ""},
		{"", kubeletFlags("no-such-flag: x"), refused, "there is no flag"},
		{"", kubelet("featureGates: {RotateKubeletServerCertificate: true}"), fine, ""},
		{"", kubelet("featureGates: {SidecarContainers: false}"), refused, "locked to true"},
		{"", api("feature-gates: 'kube:InPlacePodVerticalScaling=true'"), fine, ""},
		{"", api("feature-gates: InPlacePodVerticalScaling"), refused, "neither true nor false"},
		{"", "kubeProxyConfiguration: {featureGates: {SupportIPVSProxyMode: true}}", refused, "kube-proxy would exit"},
		{"1.29.4", "kubeProxyConfiguration: {mode: nftables}", refused, "NFTablesProxyMode"},
		{"1.35.4", kubelet("featureGates: {GracefulNodeShutdown: false}"), refused, "switch GracefulNodeShutdownBasedOnPodPriority off too"},
		{"1.33.4", api("runtime-config: 'networking.k8s.io/v1alpha1=true,api/alpha=true'"), fine, ""},
		{"", api("runtime-config: networking.k8s.io/v1alpha1/ipaddresses"), refused, "dropped in Kubernetes 1.34"},
		{"", api("runtime-config: batch/v2alpha1=true"), refused, "no API version"},
		{"", kubelet(static + "cpuManagerPolicyOptions: {full-pcpu-only: 'true'}"), refused, "did you mean full-pcpus-only?"},
		{"1.32.3", kubelet(static + "cpuManagerPolicyOptions: {strict-cpu-reservation: 'true'}"), refused, "CPUManagerPolicyAlphaOptions"},
		{"", kubelet(static + "cpuManagerPolicyOptions: {strict-cpu-reservation: 'true'}"), fine, ""},
		{"", kubelet("topologyManagerPolicy: best-effort, topologyManagerPolicyOptions: {a: b}"), refused, "no option"},
		{"", kubelet("topologyManagerPolicyOptions: {a: b}"), fine, ""},
		{"", api("show-hidden-metrics-for-version: '1.33'"), fine, ""},
		{"1.35.4", api("show-hidden-metrics-for-version: '1.33'"), refused, "write 1.34"},
		{"1.29.4", api("authorization-mode: 'Node,RBAC,Other'"), warned, "not known"},
		{"", api("authorization-mode: 'Node,RBAC,Other'"), refused, "not known"},
		{"1.99.0", kubelet("featureGates: {CPUManagerPolicyOptions: false}"), warned, "locked to true"},
		{"1.99.0", api("a-flag-to-come: x"), warned, "unchecked"},
		{"1.99.0", api("profiling: 'false'"), warned, "may have dropped some"},
		{"1.99.0", api("cloud-provider: external"), refused, "dropped in Kubernetes 1.33"},
	} {
		file{version: tt.version, sections: tt.sections}.check(t, tt.want, tt.says)
	}
}

func TestSettingsTogether(t *testing.T) {
	const volume = "extraVolumes: [{name: a, hostPath: /oem/a, mountPath: /a, readOnly: true}]"
	for _, tt := range []struct {
		sections string
		want     verdict
		says     string
	}{
		{kubelet("imageGCHighThresholdPercent: 70, imageGCLowThresholdPercent: 50"), fine, ""},
		{kubelet("imageGCLowThresholdPercent: 90"), refused, "imageGCHighThresholdPercent (85)"},
		{both(kubelet("imageGCHighThresholdPercent: 70"), kubeletFlags("image-gc-low-threshold: 50")), fine, ""},
		{both(kubelet("imageGCHighThresholdPercent: 90"), kubeletFlags("image-gc-high-threshold: 50")), refused, "image-gc-high-threshold"},
		{kubelet("eventBurst: 0, maxPods: 0, nodeLeaseDurationSeconds: 0, port: 0"), fine, ""},
		{kubelet("containerLogMaxFiles: 1"), refused, "2 or more"},
		{kubelet("evictionSoft: {memory.availble: 1Gi}"), refused, "did you mean memory.available?"},
		{kubeletFlags("eviction-soft: 'memory.available<1Gi'"), refused, "no grace period"},
		{both(kubelet("evictionSoftGracePeriod: {memory.available: 1m}"), kubeletFlags("eviction-soft: 'memory.available<1Gi'")), fine, ""},
		{kubelet("evictionHard: {memory.available: 1Gi}, mergeDefaultEvictionSettings: true"), fine, ""},
		{kubeletFlags("eviction-hard: 'memory.available<1Gi'"), warned, "nodefs.available"},
		{both(kubelet("cpuManagerPolicy: static"), kubeletFlags("kube-reserved: cpu=200m")), fine, ""},
		{kubelet("memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]"), refused, "to 100Mi"},
		{kubelet("memoryManagerPolicy: Static, kubeReserved: {memory: 924Mi}, reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]"), fine, ""},
		{kubelet("enforceNodeAllocatable: [pods, kube-reserved]"), refused, "kubeReservedCgroup"},
		{kubelet("featureGates: {GracefulNodeShutdown: false}, shutdownGracePeriod: 30s"), refused, "GracefulNodeShutdown, which is off"},
		{both(kubelet("protectKernelDefaults: true"), "node: {sysctls: {vm.overcommit_memory: 1, kernel.panic: 10, kernel.panic_on_oops: 1}}"), fine, ""},
		{kubelet("clusterDNS: [169.254.20.10]"), fine, ""},
		{kubeletFlags("cluster-dns: 10.43.0.10"), warned, "10.96.0.10"},
		{cluster(pods("10.244.0.0/16"), manager("node-cidr-mask-size: '26'")), warned, "addresses for 61 pods"},
		{both(cluster(pods("10.244.0.0/16"), manager("node-cidr-mask-size: '23'")), kubelet("maxPods: 400")), fine, ""},
		{kubeletFlags(`cgroups-per-qos: 'false', enforce-node-allocatable: '""'`), warned, "no pod"},
		{both(kubelet("containerLogMaxFiles: 1"), kubeletFlags("config-dir: /oem/kubelet.d")), warned, "2 or more"},
		{kubelet("memorySwap: {swapBehavior: LimitedSwap}"), warned, "cgroup v1"},
		{kubelet("memorySwap: {swapBehavior: LimitedSwap}, failCgroupV1: true"), fine, ""},
		{kubelet("cgroupsPerQOS: false, enforceNodeAllocatable: []"), refused, "nothing can be enforced"},
		{kubeletFlags("register-with-taints: a=b"), refused, "no effect"},
		{kubeletFlags("cluster-domain: shop.local"), warned, "dnsDomain"},
		{kubelet("address: 127.0.0.1"), warned, "logs and exec"},
		{"kubeProxyConfiguration: {nodePortAddresses: [192.0.2.11]}", refused, "not a range"},
		{"kubeProxyConfiguration: {nodePortAddresses: [primary]}", fine, ""},
		{kubelet("enforceNodeAllocatable: [pods, pods]"), refused, "twice"},
		{kubelet("qosReserved: {memory: '50'}"), refused, "like 50%"},
		{kubelet("userNamespaces: {idsPerPod: 1000}"), refused, "multiple of 65536"},
		{kubeletFlags("exit-on-lock-contention: 'true'"), refused, "needs lock-file"},
		{kubeletFlags("authorization-mode: RBAC"), refused, "Webhook"},
		{kubeletFlags("cloud-provider: aws"), refused, "external"},
		{kubeletFlags("hostname-override: cold_room"), warned, "could not register"},
		{kubeletFlags("root_dir: /data/kubelet"), warned, "over a reboot"},
		{kubelet("resolvConf: /run/systemd/resolve/stub-resolv.conf"), warned, "CoreDNS"},

		{kubelet("port: 6443"), warned, "the kubelet and the API server both have the port 6443"},
		{"kubeProxyConfiguration: {metricsBindAddress: '0.0.0.0:2381'}", warned, "etcd and kube-proxy"},
		{etcd("listen-metrics-urls: 'http://0.0.0.0:2379'"), warned, "uses already"},
		{etcd("advertise-client-urls: 'https://192.0.2.11:2479'"), warned, "no such port"},
		{api("etcd-servers: 'https://127.0.0.1:2479'"), warned, "does not listen"},
		{api("advertise-address: '2001:db8::1'"), refused, "IP families"},
		{api("tls-sni-cert-key: '/etc/kubernetes/pki/a.crt,/oem/a.key:a.example.com'"), refused, "/oem/a.key"},
		{api("authorization-config: /etc/kubernetes/pki/a.yaml, authorization-webhook-version: v1"), refused, "together with"},
		{api("service-account-signing-endpoint: /run/a.sock"), refused, "which kubeadm sets"},
		{api("client-ca-file: /etc/kubernetes/pki/office.crt"), warned, "replaces the cluster's CA"},
		{api("kubelet-certificate-authority: /etc/kubernetes/pki/ca.crt"), warned, "serverTLSBootstrap"},
		{cluster(manager("controllers: '*,bootstrapsigner,tokencleaner,-csrapproving'")), warned, "no other node can join"},
		{both(api("secure-port: '7443'"), "initConfiguration: {localAPIEndpoint: {bindPort: 7443}}"), fine, ""},
		{cluster(args("scheduler", "secure-port: '10260'")), refused, "probes"},
		{api("bind-address: 127.0.0.1"), refused, "probes"},
		{api("oidc-issuer-url: 'https://id.example.com'"), refused, "oidc-client-id"},
		{api("authorization-config: /etc/kubernetes/pki/a.yaml, authorization-mode: 'Node,RBAC'"), refused, "together with authorization-mode"},
		{api("authorization-mode: RBAC"), warned, "without Node"},
		{api("enable-admission-plugins: AlwaysPullImages"), warned, "without NodeRestriction"},
		{api("disable-admission-plugins: NodeRestriction"), refused, "enable-admission-plugins too"},
		{api("encryption-provider-config: /etc/kubernetes/encryption.yaml"), refused, "no volume"},
		{cluster(in("apiServer", both(volume, "extraArgs: {token-auth-file: /a/tokens}"))), fine, ""},
		{cluster(in("apiServer", both(volume, "extraArgs: {token-auth-file: /oem/a/tokens}"))), refused, "no volume"},
		{cluster(in("apiServer", both(volume, "extraArgs: {audit-policy-file: /a/policy, audit-log-path: /a/log}"))), refused, "read-only"},
		{api("audit-policy-file: /etc/kubernetes/pki/policy, audit-log-path: /var/log/audit.log"), warned, "lost at each restart"},
		{cluster(args("scheduler", "config: /etc/kubernetes/scheduler.yaml")), refused, "no volume"},
		{api("service-cluster-ip-range: 10.43.0.0/16"), warned, "serviceSubnet"},
		{cluster(pods("10.244.0.0/16"), manager("node-cidr-mask-size-ipv6: '64'")), refused, "no range of this family"},
		{cluster(manager("allocate-node-cidrs: 'true'")), refused, "podSubnet"},
		{cluster(manager("leader-elect-renew-deadline: 30s")), refused, "leader-elect-lease-duration"},

		{etcd("heartbeat-interval: '400', election-timeout: '4000'"), fine, ""},
		{etcd("election-timeout: '300'"), refused, "five times"},
		{cluster("etcd: {local: {extraEnvs: [{name: ETCD_HEARTBEAT_INTERVAL, value: '400'}]}}"), refused, "five times"},
		{etcd("listen-client-urls: 'https://192.0.2.11:2379'"), refused, "https://127.0.0.1:2379"},
		{etcd("listen-metrics-urls: 'http://0.0.0.0:2381'"), fine, ""},
		{etcd("listen-peer-urls: 'https://127.0.0.1:2380'"), warned, "no other control plane"},
		{etcd("experimental-initial-corrupt-check: 'true'"), refused, "successor"},
		{cluster("etcd: {local: {extraEnvs: [{name: ETCD_SNAPSHOT_COUNT, value: '500'}]}}"), refused, "in extraArgs"},
		{etcd("data-dir: /opt/etcd"), warned, "lose the cluster"},
	} {
		file{sections: tt.sections}.check(t, tt.want, tt.says)
	}
}

func TestPatches(t *testing.T) {
	const directory = "initConfiguration: {patches: {directory: /oem/patches}}"
	patch := func(name, content string) string {
		return fmt.Sprintf("stages:\n  initramfs:\n    - files:\n        - path: /oem/patches/%s\n          content: |\n            %s", name, content)
	}
	const mount = "spec: {containers: [{name: kube-apiserver, volumeMounts: [{name: a, mountPath: /a}]}]}"
	for _, tt := range []struct {
		sections, other string
		want            verdict
		says            string
	}{
		{kubelet("imageGCHighThresholdPercent: 70"), "", warned, "unless a patch"},
		{kubelet("imageGCHighThresholdPercent: 70"), patch("kubeletconfiguration.yaml", "imageGCLowThresholdPercent: 50"), fine, ""},
		{kubelet("imageGCHighThresholdPercent: 70"), patch("kubeletconfiguration.yaml", "maxPods: 50"), refused, "f.yaml:6"},
		{kubelet("imageGCHighThresholdPercent: 70"), patch("kubeletconfiguration+json.yaml", "[{op: remove, path: /imageGCHighThresholdPercent}]"), warned, ""},
		{kubelet(""), patch("kubeletconfiguration+json.yaml", "[{op: add, path: /imageGCHighThresholdPercent, value: 70}]"), refused, "f.yaml:12"},
		{kubelet(""), patch("kubeletconfiguration.yaml", "featureGates: {GracefulNodeShutdown: false}"), refused, "default grace periods"},
		{kubelet(""), patch("kubeletconfiguration.yaml", "maxPod: 50"), warned, "did you mean maxPods?"},
		{kubelet(""), patch("kubelet.yml", "maxPods: 50"), warned, "does not take"},
		{kubelet("imageGCHighThresholdPercent: 70"), patch("kubeletconfiguration.yaml", "maxPods: 50") + "\n      commands: [cp /opt/more.yaml /oem/patches/]", warned, "unless a patch"},
		{kubelet("evictionSoft: {memory.availble: 1Gi}"), patch("kubeletconfiguration+json.yaml", "[{op: replace, path: /evictionSoft, value: {memory.available: 0%}}]"), fine, ""},
		{kubelet(""), patch("kubeletconfiguration.yaml", "shutdownGracePeriod: 20s"), refused, "1m0s of that"},
		{kubelet("shutdownGracePeriod: 30s"), patch("kubeletconfiguration.yaml", "shutdownGracePeriod: 20s"), fine, ""},
		{kubelet(""), patch("kubeletconfiguration.yaml", "shutdownGracePeriodCriticalPods: 3m"), refused, "periods of 2m0s"},
		{etcd(""), patch("etcd.yaml", "spec: {containers: [{name: etcd, env: [{name: ETCD_HEARTBEAT_INTERVAL, value: '500'}]}]}"), refused, "five times"},
		{etcd(""), patch("etcd+json.yaml", "[{op: add, path: /spec/containers/0/command/-, value: --initial-cluster-token a-secret}]"), refused, ".initial-cluster-token: a space"},
		{etcd(""), patch("etcd+json.yaml", "[{op: add, path: /spec/containers/0/command/-, value: '--listen-client-urls=https://192.0.2.11:2379'}]"), warned, "add that URL"},
		{api(""), patch("kube-apiserver+json.yaml", "[{op: add, path: /spec/containers/0/command/-, value: --authorization-mode=RBAC}]"), refused, "twice"},
		{api(""), patch("kube-apiserver+json.yaml", "[{op: add, path: /spec/containers/0/command/-, value: --enable-admission-plugins=AlwaysPullImages}]"), fine, ""},
		{api("token-auth-file: /a/tokens"), patch("kube-apiserver.yaml", mount), fine, ""},
		{api("token-auth-file: /b/tokens"), patch("kube-apiserver+json.yaml", "[{op: replace, path: /spec/containers/0/volumeMounts/3/mountPath, value: /b}]"), warned, "unless a patch"},
		{api("token-auth-file: /b/tokens"), patch("kube-apiserver.yaml", mount), refused, "no volume"},
		{api("anonymous-auth: 'false'"), patch("kube-apiserver+json.yaml", "[{op: remove, path: /spec/containers/0/livenessProbe}]"), warned, "cluster-info"},
		{api(""), patch("kube-apiserver+json.yaml", "[{op: add, path: /spec/containers/0/command/-, value: --cloud-provider=external}]"), refused, "f.yaml:12"},
	} {
		file{sections: both(directory, tt.sections), other: tt.other}.check(t, tt.want, tt.says)
	}
	disk := fstest.MapFS{"oem/patches/kubeletconfiguration.yaml": {Data: []byte("maxPods: 50\ncontainerLogMaxFiles: 1\n")}}
	file{sections: directory, options: config.Options{Disk: disk}}.check(t, refused, "/oem/patches/kubeletconfiguration.yaml:2")
}

func TestAnonymousRequestsInAFile(t *testing.T) {
	const probes = "enabled: true, conditions: [{path: /livez}, {path: /readyz}"
	for anonymous, want := range map[string]verdict{
		"enabled: true": fine, "enabled: false": refused, "enabled: true, conditions: [{path: /healthz}]": refused,
		probes + "]": warned, probes + ", {path: /api/v1/namespaces/kube-public/configmaps/cluster-info}]": fine,
	} {
		file{
			sections: cluster("apiServer: {extraArgs: {authentication-config: /a/auth.yaml}, extraVolumes: [{name: a, hostPath: /oem/a, mountPath: /a}]}"),
			other:    "write_files:\n  - path: /oem/a/auth.yaml\n    content: |\n      anonymous: {" + anonymous + "}",
		}.check(t, want, "")
	}
	const written = "write_files:\n  - path: /etc/kubernetes/pki/a.yaml\n"
	sections := api("authentication-config: /etc/kubernetes/pki/a.yaml")
	file{sections: sections, other: written}.check(t, fine, "")
	file{sections: sections, other: written + "    content: 'anonymous:'"}.check(t, fine, "")
	file{version: "1.31.4", sections: sections, other: written + "    content: 'anonymous: {enabled: true}'"}.check(t, refused, "AnonymousAuthConfigurableEndpoints")
}

func TestAWorkerIsLaidOverItsFounder(t *testing.T) {
	founder := file{sections: both(cluster(pods("10.244.0.0/16")), kubelet("imageGCLowThresholdPercent: 50, evictionHard: {memory.available: 1Gi}"))}.load(t)
	worker := func(fields string) file {
		return file{role: "worker", sections: kubelet(fields), options: config.Options{Founder: &founder}}
	}
	worker("imageGCHighThresholdPercent: 70").check(t, fine, "")
	worker("imageGCHighThresholdPercent: 40").check(t, warned, "imageGCLowThresholdPercent (50)")
	worker("maxPods: 400").check(t, warned, "addresses for 253 pods")
}

// What a node does not read, or may get from its cluster, has not kept it from joining.
func TestOnlyWhatIsCertainIsRefused(t *testing.T) {
	dropped, halfSet, wrong := api("cloud-provider: external"), kubelet("imageGCHighThresholdPercent: 70"), kubelet("containerLogMaxFiles: 1")
	file{role: "worker", sections: dropped}.check(t, fine, "")
	file{role: "worker", sections: halfSet}.check(t, warned, "the cluster's own settings")
	file{role: "worker", sections: wrong}.check(t, refused, "")
	for _, sections := range []string{dropped, halfSet, wrong} {
		file{role: "controlplane", sections: sections}.check(t, warned, "would exit")
		file{sections: both("bootstrap: never", sections)}.check(t, warned, "would exit")
		file{sections: sections, options: config.Options{Member: true}}.check(t, warned, "would exit")
	}
	const flags = "KUBELET_EXTRA_ARGS=--image-gc-low-threshold=60"
	file{sections: halfSet, other: "write_files: [{path: /etc/default/kubelet, content: " + flags + "}]"}.check(t, warned, "would exit")
	file{sections: halfSet, options: config.Options{Disk: fstest.MapFS{"etc/default/kubelet": {Data: []byte(flags)}}}}.check(t, warned, "would exit")
	file{sections: both(cluster("proxy: {disabled: true}"), "kubeProxyConfiguration: {featureGates: {NoSuchGate: true}}")}.check(t, warned, "")
}

func TestNextMinor(t *testing.T) {
	next := func(version string) string {
		v, _ := domain.ParseVersion(version)
		return fmt.Sprint(config.NextMinor(v, func(v domain.Version) config.Result {
			sections := both(cluster("kubernetesVersion: v"+version, args("apiServer", "cloud-provider: external")), kubelet("serverTLSBootstrap: true"))
			return file{version: v.String(), sections: sections, options: config.Options{Member: true}}.load(t)
		}))
	}
	if got := next("1.32.3"); strings.Count(got, "f.yaml") != 1 || !strings.Contains(got, "cloud-provider") {
		t.Errorf("before the flag goes: %s", got)
	}
	if got := next("1.31.4") + next("1.33.4") + next("1.99.0"); got != "[][][]" {
		t.Errorf("at other times: %s", got)
	}
}
