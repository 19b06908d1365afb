package config

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"k8s.io/client-go/util/cert"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/upstream"
)

const (
	secret = "s3cret-Vx81"
	// head takes lines 1 to 5 of a file.
	head = "#cloud-config\ncluster:\n  cluster_token: " + secret + "\n  control_plane_host: 192.0.2.1\n  role: init\n"
	hash = "sha256:7d1a54127b222502f5b79b5fb0803061152a44f92b37e23c6527baf665d4da9a"
)

// withKey adds a key to the block, on line 6.
func withKey(text string) string { return head + "  " + text + "\n" }

// withConfig adds `config` as a string whose first line is line 7.
func withConfig(text string) string {
	return withKey("config: |\n    " + strings.ReplaceAll(text, "\n", "\n    "))
}

func withCluster(text string) string { return withConfig("clusterConfiguration: {" + text + "}") }

func withKubelet(text string) string { return withConfig("kubeletConfiguration: {" + text + "}") }

func withRegistration(text string) string {
	return withConfig("initConfiguration: {nodeRegistration: {" + text + "}}")
}

func withKubeletArgs(text string) string { return withRegistration("kubeletExtraArgs: {" + text + "}") }

func withDiscovery(text string) string {
	return withConfig("joinConfiguration: {discovery: {" + text + "}}")
}

func replaced(old, text string) string { return strings.Replace(head, old, text, 1) }

func loadFor(minor int, file string) Result {
	return Load("node.yaml", []byte(file), Options{Version: domain.Version{Major: 1, Minor: minor, Patch: 3}})
}

func asUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestSameResultAsTheCleanForm(t *testing.T) {
	flags := withCluster(`apiServer: {extraArgs: [{name: external-hostname, value: "1.10"}, {name: profiling, value: "False"}]}`)
	named := withCluster("clusterName: a")
	for _, tt := range []struct{ name, file, clean, warning string }{
		{"flags as a map", withCluster("apiServer: {extraArgs: {profiling: False, external-hostname: 1.10}}"), flags, ""},
		{"flags as a list of bare values", withCluster("apiServer: {extraArgs: [{name: profiling, value: False}, {name: external-hostname, value: 1.10}]}"), flags, ""},
		{"flags as on a command line", withCluster("apiServer: {extraArgs: [--external-hostname=1.10, {--profiling: False}]}"), flags, ""},
		{"merge keys", withCluster("apiServer: {extraArgs: {<<: [{external-hostname: 1.10, profiling: x}, {external-hostname: y}], profiling: False}}"), flags, ""},
		{"an alias from outside the block", "#cloud-config\nx: &r init\n" + replaced("init", "*r"), head, ""},
		{"config as a mapping", withKey("config: {clusterConfiguration: {clusterName: a}}"), named, ""},
		{"config as JSON", withKey(`config: '{"clusterConfiguration": {"clusterName": "a"}}'`), named, ""},
		{"a native document", withConfig("---\napiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nclusterName: a\n---"), named, ""},
		{"a native document as a mapping", withKey("config: {kind: ClusterConfiguration, clusterName: a}"), named, ""},
		{"a section with its kind", withCluster("apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, clusterName: a"), named, ""},
		{"empty config", withKey("config:"), head, ""},
		{"config of comments", withConfig("# nothing yet"), head, ""},
		{"empty sections", withConfig("clusterConfiguration:\ninitConfiguration: {}\nkubeletConfiguration: ''\nupgrade:"), head, ""},
		{"key case", withConfig("ClusterConfiguration: {CLUSTERNAME: a}"), named, "write clusterName"},
		{"block case", replaced("cluster:", "Cluster:"), head, "write cluster"},
		{"role case", replaced("init", "INIT"), head, ""},
		{"control-plane", replaced("init", "Control-Plane"), replaced("init", "controlplane"), ""},
		{"a number as the token", replaced(secret, "123456"), replaced(secret, `"123456"`), ""},
		{"a token that Kairos would change", replaced(secret, "0123"), replaced(secret, `"0123"`), "put it in quotes"},
		{"a token with an exponent", replaced(secret, "1e3"), replaced(secret, `"1e3"`), "put it in quotes"},
		{"spaces around the token", replaced(secret, `" `+secret+` "`), head, "provider-kubeadm counted them"},
		{"spaces around a value", withCluster("clusterName: \" a\u00a0\""), named, ""},
		{"spaces between ranges", withCluster("networking: {podSubnet: '10.1.0.0/16 , FD00::/56'}"), withCluster("networking: {podSubnet: '10.1.0.0/16,fd00::/56'}"), ""},
		{"CRLF", strings.ReplaceAll(named, "\n", "\r\n"), named, ""},
		{"a byte-order mark", "\ufeff" + head, head, "byte-order mark"},
		{"UTF-16", asUTF16(head), head, "byte-order mark"},
		{"a URL as the host", replaced("192.0.2.1", "https://192.0.2.1:6443/"), head, ""},
		{"brackets", replaced("192.0.2.1", "[2001:db8::1]"), replaced("192.0.2.1", "2001:db8::1"), ""},
		{"a version without its v", withCluster("kubernetesVersion: 1.34.3"), head, ""},
		{"a stale version", withCluster("kubernetesVersion: v1.33.4"), head, "the image has Kubernetes v1.34.3"},
		{"a version label", withCluster("kubernetesVersion: stable-1.34"), head, "the image has"},
		{"a minor alone", withCluster("kubernetesVersion: 1.30"), head, `"1.30" is ignored`},
		{"quoted and old-style scalars", withKubelet(`maxPods: "60", failSwapOn: no, syncFrequency: 0`), withKubelet("maxPods: 60, failSwapOn: false, syncFrequency: 0s"), ""},
		{"a choice in another case", withKubelet("cgroupDriver: Systemd"), withKubelet("cgroupDriver: systemd"), ""},
		{"a socket without its scheme", withRegistration("criSocket: /run/containerd/containerd.sock"), withRegistration("criSocket: 'unix:///run/containerd/containerd.sock'"), ""},
		{"proxy name case", withKey("env: {Https_Proxy: 'proxy:3128'}"), withKey("env: {HTTPS_PROXY: 'proxy:3128'}"), "write HTTPS_PROXY"},
		{"another endpoint", withCluster("clusterName: a, controlPlaneEndpoint: other"), named, "control_plane_host sets"},
		{"keys of other providers", withKey("providerConfig: {flavour: [x]}"), head, "does not use the key"},
		{"Kairos's own keys", head + "stages: {boot: [{a: 1}]}\nenv: [A=b]\n", head, ""},
		{"a repeat among Kairos's keys", head + "stages: {a: 1, a: 2}\n", head, "Kairos drops"},
		{"a key that lost its indentation", head + "config: x\n", head, "indent it under cluster"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, clean := loadFor(34, tt.file), loadFor(34, tt.clean)
			if got.Cluster == nil || !reflect.DeepEqual(got.Cluster, clean.Cluster) {
				t.Errorf("got  %+v %v\nwant %+v %v", got.Cluster, got.Problems, clean.Cluster, clean.Problems)
			}
			if warnings := strings.Join(got.Desired().Warnings, "\n"); (warnings == "") != (tt.warning == "") || !strings.Contains(warnings, tt.warning) {
				t.Errorf("warnings %q, want %q", warnings, tt.warning)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, tt := range []struct {
		name  string
		minor int
		file  string
		line  int
		says  string
	}{
		{"no header", 34, strings.TrimPrefix(head, "#cloud-config\n"), 1, "#cloud-config"},
		{"not a mapping", 34, "#cloud-config\n- a\n", 2, "not a mapping"},
		{"a second document", 34, "#cloud-config\na: b\n---\n" + head, 5, "first YAML document"},
		{"a tab", 34, head + "\tenv: {}\n", 6, "indent with spaces"},
		{"wrong indentation", 34, head + "  env:\n    A: b\n   B: c\n", 8, "not valid YAML"},
		{"wrong indentation in config", 34, withConfig("clusterConfiguration:\n    clusterName: a\n  dns: {}"), 9, "cluster.config: not valid YAML"},
		{"a folded config", 34, withKey("config: >\n    a: 1\n    b: 2"), 6, `"config: |"`},
		{"an open quote", 34, replaced(secret, `"`+secret), 3, "close the quote"},
		{"brackets and a port without quotes", 34, replaced("192.0.2.1", "[2001:db8::1]:6443"), 4, "with a port in quotes"},
		{"CR alone", 34, strings.ReplaceAll(head, "\n", "\r"), 1, "LF or CRLF"},
		{"a Markdown fence", 34, "```yaml\n" + head + "```\n", 1, "Markdown fence"},
		{"a no-break space", 34, replaced("cluster_token: ", "cluster_token:\u00a0"), 3, "no-break space"},
		{"Latin-1", 34, head + "# caf\xe9 x\n", 6, "UTF-8"},
		{"a token read as an alias", 34, replaced(secret, "*"+secret), 3, "starts with *"},
		{"a token read as a tag", 34, replaced(secret, "!"+secret), 3, "starts with !"},
		{"a bare placeholder", 34, replaced(secret, "{{ "+secret+" }}"), 3, "placeholder"},
		{"a value run into its key", 34, withKey("env: {'A=" + secret + "'}"), 6, "env.A…"},

		{"misspelt", 34, withKey("confg: {}"), 6, "confg: unknown key; did you mean config?"},
		{"the token's short name", 34, withKey("token: a"), 6, "did you mean cluster_token?"},
		{"snake case", 34, withCluster("cluster_name: a"), 7, "did you mean clusterName?"},
		{"a section outside config", 34, withKey("kubeletConfiguration: {}"), 6, "belongs at cluster.config.kubeletConfiguration"},
		{"a key in the wrong section", 34, withCluster("maxPods: 1"), 7, "belongs at cluster.config.kubeletConfiguration.maxPods"},
		{"a key one level up", 34, withConfig("joinConfiguration: {taints: []}"), 7, "belongs at cluster.config.joinConfiguration.nodeRegistration.taints"},
		{"misspelt on a later Kubernetes", 37, withKubelet("maxPod: 1"), 7, "did you mean maxPods?"},
		{"misplaced on a later Kubernetes", 37, withCluster("podSubnet: 10.1.0.0/16"), 7, "belongs at"},
		{"our own keys do not grow with Kubernetes", 37, withConfig("upgrade: {surge: 1}"), 7, "use one of drainTimeout"},
		{"unknown kind", 34, withConfig("kind: Deployment"), 7, `"Deployment" cannot be used`},
		{"no kind", 34, withConfig("apiVersion: kubeadm.k8s.io/v1beta4"), 7, "no kind"},
		{"wrong kind", 34, withCluster("kind: InitConfiguration"), 7, "write ClusterConfiguration"},
		{"old API", 34, withCluster("apiVersion: kubeadm.k8s.io/v1beta2"), 7, "v1beta2"},

		{"repeated block", 34, head + "cluster: {}\n", 6, "cluster: the key is repeated"},
		{"repeated key", 34, withKey("role: worker"), 6, "role: the key is repeated"},
		{"repeated in another case", 34, withCluster("clusterName: a, clustername: b"), 7, "repeated"},
		{"repeated section", 34, withConfig("clusterConfiguration: {}\nclusterConfiguration: {}"), 8, "repeated"},
		{"repeated document", 34, withConfig("kind: InitConfiguration\n---\nkind: InitConfiguration"), 9, "a second InitConfiguration"},
		{"repeated flag in a map", 34, withKubeletArgs("v: 1, --v: 2"), 7, "repeated"},

		{"words for a number", 34, withKubelet("maxPods: many"), 7, "maxPods: wrong type"},
		{"too large a number", 34, withKubelet("maxPods: 4294967296"), 7, "2147483647"},
		{"octal or decimal", 34, withKubelet("maxPods: 0110"), 7, "leading zeros"},
		{"not a boolean", 34, withKubelet("failSwapOn: maybe"), 7, "true or false"},
		{"no unit", 34, withKubelet("syncFrequency: 30"), 7, "with its unit"},
		{"negative drain", 34, withConfig("upgrade: {drainTimeout: -1m}"), 7, "negative"},
		{"one value for a list", 34, withCluster("apiServer: {certSANs: a}"), 7, "write a list"},
		{"a list for a mapping", 34, withKey("env: [A=" + secret + "]"), 6, "write a mapping"},
		{"a list of ranges", 34, withCluster("networking: {podSubnet: [10.1.0.0/16]}"), 7, "with a comma"},
		{"a list as the token", 34, replaced(secret, "["+secret+"]"), 3, "wrong type"},
		{"a flag with no name", 34, withCluster("scheduler: {extraArgs: [{value: a}]}"), 7, "extraArgs[0].name: missing"},
		{"no turns", 34, withConfig("upgrade: {maxUnavailable: 0}"), 7, "write 1 or more"},
		{"not a choice", 34, withRegistration("taints: [{key: a, effect: Never}]"), 7, "NoSchedule"},

		{"empty token", 34, replaced(secret, `" "`), 3, "cluster_token: missing or empty"},
		{"no host", 34, replaced("192.0.2.1", ""), 2, "control_plane_host: missing"},
		{"bad host", 34, replaced("192.0.2.1", "https://me:"+secret+"@api"), 4, "user name"},
		{"master", 34, replaced("init", "master"), 5, "either kind"},
		{"not a version", 34, withCluster("kubernetesVersion: newest"), 7, "not a Kubernetes version"},

		{"no prefix length", 34, withCluster("networking: {podSubnet: 10.244.0.0}"), 7, "not a CIDR"},
		{"two of a family", 34, withCluster("networking: {podSubnet: '10.1.0.0/16,10.2.0.0/16'}"), 7, "two ranges of one family"},
		{"overlap with the default", 34, withCluster("networking: {podSubnet: 10.0.0.0/8}"), 7, "the default serviceSubnet"},
		{"overlap in IPv6", 34, withCluster("networking: {podSubnet: 'fd00::/56', serviceSubnet: 'fd00::/112'}"), 7, "overlaps serviceSubnet"},
		{"huge service range", 34, withCluster("networking: {serviceSubnet: 10.0.0.0/8}"), 7, "/12 to /28"},
		{"tiny pod range", 34, withCluster("networking: {podSubnet: 10.1.0.0/25}"), 7, "for each node"},
		{"a port in a certificate name", 34, withCluster("apiServer: {certSANs: ['a:6443']}"), 7, "without a scheme or a port"},
		{"a name as the address", 34, withConfig("initConfiguration: {localAPIEndpoint: {advertiseAddress: cp1}}"), 7, "not an IP address"},
		{"not a port", 34, withConfig("initConfiguration: {localAPIEndpoint: {bindPort: 70000}}"), 7, "not a port"},
		{"a URL as the repository", 34, withCluster("imageRepository: 'https://r.test'"), 7, "without a scheme"},
		{"both kinds of etcd", 34, withCluster("etcd: {local: {dataDir: /d}, external: {endpoints: ['http://e']}}"), 7, "both local and external"},
		{"etcd with no endpoint", 34, withCluster("etcd: {external: {endpoints: []}}"), 7, "endpoints: missing"},

		{"relative images", 34, withKey("local_images_path: images"), 6, "not an absolute path"},
		{"relative stages", 34, withKey("cluster_config_path: ~/a.yaml"), 6, "not an absolute path"},
		{"relative patches", 34, withConfig("initConfiguration: {patches: {directory: ./p}}"), 7, "not an absolute path"},
		{"relative volume", 34, withCluster("scheduler: {extraVolumes: [{name: a, hostPath: a, mountPath: /a}]}"), 7, "extraVolumes[0].hostPath"},

		{"a slash in the password", 34, withKey("env: {HTTP_PROXY: 'http://me:12/" + secret + "@p:3128'}"), 6, "not a usable proxy URL"},
		{"a stray percent sign", 34, withKey("env: {http_proxy: 'http://me:%" + secret + "@p'}"), 6, "not a usable proxy URL"},
		{"a proxy's scheme", 34, withKey("env: {HTTP_PROXY: 'htp://p:3128'}"), 6, "not a usable proxy URL"},
		{"a proxy with no host", 34, withKey("env: {HTTP_PROXY: 'http://:3128'}"), 6, "not a usable proxy URL"},
		{"a variable as the proxy", 34, withKey("env: {HTTP_PROXY: $PROXY}"), 6, "not a usable proxy URL"},

		{"a role label", 34, withKubeletArgs("node-labels: node-role.kubernetes.io/worker="), 7, "node-role.kubernetes.io/worker"},
		{"a label's value", 34, withKubeletArgs("node-labels: site=New York"), 7, "not a label value"},
		{"a label with no value", 34, withKubeletArgs("node-labels: edge"), 7, "has no ="},
		{"a removed flag", 35, withKubeletArgs("pod-infra-container-image: p"), 7, "was dropped in Kubernetes 1.35"},
		{"a misspelt flag", 34, withKubeletArgs("node-lables: a=b"), 7, "did you mean node-labels?"},
		{"a range as node-ip", 34, withKubeletArgs("node-ip: 192.0.2.1/24"), 7, "cannot be the node's address"},
		{"a taint's effect", 34, withKubeletArgs("register-with-taints: 'a=b:Never'"), 7, "not a taint"},
		{"a space in a flag", 34, withKubeletArgs("root-dir: /a b"), 7, "has a space"},
		{"words for a flag's number", 34, withKubeletArgs("max-pods: many"), 7, "write a whole number"},
		{"YAML's word for a flag's boolean", 34, withKubeletArgs("fail-swap-on: no"), 7, "write true or false"},
		{"a threshold with =", 34, withKubeletArgs("eviction-hard: memory.available=1Gi"), 7, "has no <"},
		{"a flag's amount", 34, withKubeletArgs("kube-reserved: memory=1GB"), 7, `the amount "1GB"`},
		{"a field's amount", 34, withKubelet("systemReserved: {cpu: 10%}, evictionHard: {nodefs.available: 10%}"), 7, "systemReserved.cpu"},
		{"a node's name", 34, withRegistration("name: cp_1"), 7, "not a node name"},
		{"critical grace too long", 34, withKubelet("shutdownGracePeriod: 1m, shutdownGracePeriodCriticalPods: 2m"), 7, "longer than"},

		{"a v1beta4 field", 30, withCluster("apiServer: {extraEnvs: [{name: A}]}"), 7, "extraEnvs: Kubernetes v1.30.3 does not have"},
		{"a v1beta4 timeout", 30, withConfig("initConfiguration: {timeouts: {etcdAPICall: 1m}}"), 7, "etcdAPICall"},
		{"a repeated flag in v1beta3", 30, withCluster("scheduler: {extraArgs: [v=1, v=2]}"), 7, "one value for each"},
		{"a later kubelet's field", 31, withKubelet("singleProcessOOMKill: true"), 7, "1.32 or later"},
		{"a dropped gate", 34, withCluster("featureGates: {EtcdLearnerMode: true}"), 7, "does not have this feature gate"},
		{"a component's gate", 34, withCluster("featureGates: {NodeSwap: true}"), 7, "extraArgs"},
		{"timeouts that disagree", 34, withConfig("joinConfiguration: {discovery: {timeout: 1m}, timeouts: {discovery: 2m}}"), 7, "disagrees"},

		{"not a bootstrap token", 34, withDiscovery("bootstrapToken: {token: x" + secret + "}"), 7, "not a bootstrap token"},
		{"not a hash", 34, withDiscovery("bootstrapToken: {caCertHashes: [abc]}"), 7, "sha256:"},
		{"nothing to verify with", 34, withDiscovery("bootstrapToken: {unsafeSkipCAVerification: false}"), 7, "add caCertHashes"},
		{"two ways to discover", 34, withDiscovery("file: {kubeConfigPath: /k}, bootstrapToken: {caCertHashes: ['" + hash + "']}"), 7, "both by file"},

		{"too large", 34, head + strings.Repeat("#\n", reading.MaxSize/2), 1, "4 MiB"},
		{"deep nesting", 34, withKey("env: " + strings.Repeat("[", 200) + strings.Repeat("]", 200)), 6, "nested too deeply"},
		{"deeper than the parser goes", 34, withKey("env: " + strings.Repeat("[", 1<<20)), 6, "nested too deeply"},
		{"an alias of itself", 34, withKey("env: &a {A: *a}"), 6, "nested too deeply"},
		{"an alias bomb", 34, withConfig(aliasBomb()), 7, "aliases expand"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			result := loadFor(tt.minor, tt.file)
			if result.Cluster != nil || len(result.Problems) != 1 {
				t.Fatalf("want one problem, got %v", result.Problems)
			}
			if p := result.Problems[0]; p.File != "node.yaml" || p.Line != tt.line || p.Fix == "" || !strings.Contains(p.String(), tt.says) {
				t.Errorf("got %s\nwant line %d and %q", p, tt.line, tt.says)
			}
			if text := fmt.Sprint(result.Problems, result.Warnings); strings.Contains(text, secret) {
				t.Errorf("the secret shows: %s", text)
			}
		})
	}
}

func aliasBomb() string {
	text := "{a0: &a0 [x]"
	for i := 1; i < 20; i++ {
		text += fmt.Sprintf(", a%d: &a%[1]d [%s]", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text + "}"
}

func TestAcceptedWithAWarning(t *testing.T) {
	for _, tt := range []struct{ file, says string }{
		{withKubelet("rotateCertificates: false"), "back on"},
		{withKubelet("clusterDomain: other"), "dnsDomain"},
		{withCluster("networking: {podSubnet: 192.0.0.0/16}"), "machine address 192.0.2.1"},
		{withCluster("networking: {podSubnet: 10.1.0.1/16}"), "write 10.1.0.0/16"},
		{withCluster("networking: {podSubnet: 'fd00::/56'}"), "same families"},
		{withConfig("initConfiguration: {certificateKey: " + secret + "}"), "derived from cluster_token"},
		{withDiscovery("bootstrapToken: {unsafeSkipCAVerification: true, caCertHashes: ['" + hash + "']}"), "always verified"},
		{withKey("env: {HTTP_PROXY: a, http_proxy: b}"), "differs from HTTP_PROXY"},
		{withKey("env: {HTPS_PROXY: a}"), "did you mean HTTPS_PROXY?"},
		{replaced("init", "worker") + "  config: {initConfiguration: {skipPhases: [a]}}", "under joinConfiguration"},
		{replaced("init", "worker") + "  config: {joinConfiguration: {controlPlane: {}}}", "the role is worker"},
	} {
		result := loadFor(34, tt.file)
		if result.Cluster == nil || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0].String(), tt.says) {
			t.Errorf("got %v and warnings %v, want one that says %q", result.Problems, result.Warnings, tt.says)
		}
	}
}

func TestEveryKeyOfTheBlock(t *testing.T) {
	const proxy = "http://me:a!$&'()*+,;=:@%2F~@proxy_1.example.com:3128/"
	ca, _, err := cert.GenerateSelfSignedCertKey("a", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := loadFor(34, head+`
  env: {https_proxy: "`+proxy+`", HTTP_PROXY: , PORT: 80}
  providerConfig: {cluster_root_path: /edge, spectro-containerd-service-name: }
  ca_certs: [`+base64.StdEncoding.EncodeToString(ca)+`, "not a certificate"]
  import_local_images: true
  local_images_path: /images
  cluster_config_path: /oem/stages.yaml
  config: {upgrade: {drainTimeout: 0}}`)
	want := &domain.ClusterContext{
		Role: domain.RoleInit, Token: secret, Endpoint: domain.Endpoint{Host: "192.0.2.1", Port: 6443},
		Env:      map[string]string{"https_proxy": proxy, "HTTP_PROXY": "", "PORT": "80"},
		RootPath: "/edge", SpectroContainerd: true, CACerts: []string{string(ca)}, ImportLocalImages: true, LocalImagesPath: "/images",
		Upgrade: domain.UpgradeSettings{DrainTimeout: new(time.Duration)},
	}
	if !reflect.DeepEqual(got.Cluster, want) || got.StagesPath != "/oem/stages.yaml" {
		t.Errorf("got %+v, %q, %v", got.Cluster, got.StagesPath, got.Problems)
	}
}

func TestStagesPathSurvivesOtherProblems(t *testing.T) {
	if got := loadFor(34, replaced("init", "master")+"  cluster_config_path: /oem/a.yaml"); got.Cluster != nil || got.StagesPath != "/oem/a.yaml" {
		t.Errorf("got %+v", got)
	}
	if got := loadFor(34, withKey("cluster_config_path: a.yaml")); got.StagesPath != "" {
		t.Errorf("got the relative path %q", got.StagesPath)
	}
}

func TestNoBlockIsNoProblem(t *testing.T) {
	for _, file := range []string{"", "#cloud-config\n", "hostname: a\n"} {
		if got := loadFor(34, file).Desired(); !reflect.DeepEqual(got, domain.Desired{}) {
			t.Errorf("%q: got %+v", file, got)
		}
	}
}

func TestOverlapOnlyWarnsAMember(t *testing.T) {
	got := Load("node.yaml", []byte(withCluster("networking: {podSubnet: 10.100.0.0/16}")), Options{Member: true})
	if got.Cluster == nil || len(got.Warnings) != 1 {
		t.Errorf("got %v and warnings %v", got.Problems, got.Warnings)
	}
}

func TestNewFieldsPassOnALaterKubernetes(t *testing.T) {
	file := withKubelet(`futureKnob: {enabled: false, sizes: [0, 1.5, "2"], mode: fast}`)
	if got := loadFor(upstream.PinnedMinor, file); got.Cluster != nil {
		t.Error("accepted where the types are complete")
	}
	got := loadFor(upstream.PinnedMinor+1, file)
	if got.Cluster == nil || len(got.Warnings) != 1 {
		t.Fatalf("got %v and warnings %v", got.Problems, got.Warnings)
	}
	const want = `{"futureKnob":{"enabled":false,"mode":"fast","sizes":[0,1.5,"2"]}}`
	if text, err := json.Marshal(got.Cluster.Kubeadm.Kubelet); err != nil || string(text) != want {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestReportIsBounded(t *testing.T) {
	problems := loadFor(34, head+repeat(1000, "  key%d: 1\n")).Problems
	if len(problems) != reading.MaxFindings+1 || !strings.Contains(problems[reading.MaxFindings].Message, "800 more") {
		t.Errorf("got %d problems, the last %v", len(problems), problems[len(problems)-1])
	}
}

func repeat(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// largeFiles give a file with n of something.
var largeFiles = map[string]func(n int) string{
	"unknown keys": func(n int) string { return head + repeat(n, "  key%d: 1\n") },
	"new fields":   func(n int) string { return withKubelet(repeat(n, "knob%d: 1,")) },
	"variables":    func(n int) string { return withKey("env: {" + repeat(n, "A%d_PROXY: 1,") + "}") },
	"flags":        func(n int) string { return withKubeletArgs(repeat(n, "flag%d: 1,")) },
	"labels":       func(n int) string { return withKubeletArgs("node-labels: '" + repeat(n, "a%d=b,") + "'") },
	"names":        func(n int) string { return withCluster("apiServer: {certSANs: [" + repeat(n, "a%d,") + "]}") },
	"gates":        func(n int) string { return withCluster("featureGates: {" + repeat(n, "Gate%d: true,") + "}") },
	"documents":    func(n int) string { return withConfig(repeat(n, "---\nkey%d: 1\n")) },
	"aliases": func(n int) string {
		return head + "a: &a {b: c}\n" + repeat(n, "merged-into-this-key-%030d: {<<: *a}\n")
	},
	"comments": func(n int) string { return head + repeat(n, "# %d\n\n") },
}

func TestMemoryGrowsLinearly(t *testing.T) {
	for name, file := range largeFiles {
		allocated := func(n int) uint64 {
			text := file(n)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			loadFor(37, text)
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, large := allocated(2000), allocated(16000); large > 16*small {
			t.Errorf("%s: 8 times the input takes %d times the memory", name, large/small)
		}
	}
}

func BenchmarkLargeFiles(b *testing.B) {
	for name, file := range largeFiles {
		for _, size := range []int{400 << 10, 3200 << 10} {
			text := file(size * 100_000 / len(file(100_000)))
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					loadFor(37, text)
				}
			})
		}
	}
}
