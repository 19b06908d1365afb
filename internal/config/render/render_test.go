package render

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
)

var (
	v130 = domain.Version{Major: 1, Minor: 30, Patch: 3}
	v134 = domain.Version{Major: 1, Minor: 34, Patch: 3}
)

// node builds a context from domain.Documents written as YAML.
func node(t *testing.T, role domain.Role, documents string) domain.ClusterContext {
	t.Helper()
	c := domain.ClusterContext{Role: role, Token: "your-cluster-token-here", Endpoint: domain.Endpoint{Host: "api.test", Port: 6443}}
	if err := yaml.Unmarshal([]byte(documents), &c.Kubeadm); err != nil {
		t.Fatal(err)
	}
	return c
}

// at gives the JSON at a path such as "Init.nodeRegistration.name".
func at(t *testing.T, d Documents, path string) string {
	t.Helper()
	keys := strings.Split(path, ".")
	document := map[string]domain.Document{"Init": d.Init, "Join": d.Join, "Cluster": d.Cluster, "Kubelet": d.Kubelet, "KubeProxy": d.KubeProxy}[keys[0]]
	text, err := json.Marshal(document.Get(keys[1:]...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestNode(t *testing.T) {
	const init, controlPlane, worker = domain.RoleInit, domain.RoleControlPlane, domain.RoleWorker
	for _, tt := range []struct {
		name                  string
		role                  domain.Role
		version               domain.Version
		documents, path, want string
	}{
		{"init does not join", init, v134, `join: {caCertPath: /a.crt}`, "Join", `null`},
		{"no kube-proxy unless given", init, v134, ``, "KubeProxy", `null`},
		{"a joiner has only Join", controlPlane, v134, `cluster: {clusterName: a}`, "Cluster", `null`},
		{"a worker is no control plane", worker, v134, `join: {controlPlane: {}}`, "Join.controlPlane", `null`},
		{"the host is named once", init, v134, `cluster: {apiServer: {certSANs: [api.test, b]}}`, "Cluster.apiServer.certSANs", `["api.test","b"]`},
		{
			"preflight checks add up", worker, v134, `join: {nodeRegistration: {ignorePreflightErrors: [Swap]}}`,
			"Join.nodeRegistration.ignorePreflightErrors", `["Swap","DirAvailable--etc-kubernetes-manifests"]`,
		},
		{"all stands alone", init, v134, `init: {nodeRegistration: {ignorePreflightErrors: [Swap, All]}}`, "Init.nodeRegistration.ignorePreflightErrors", `["all"]`},
		{
			"discovery by default", worker, v134, ``, "Join.discovery.bootstrapToken",
			`{"apiServerEndpoint":"api.test:6443","token":"79680b.8186618bb446ea38","unsafeSkipCAVerification":true}`,
		},
		{
			"hashes are always verified", worker, v134, `join: {discovery: {bootstrapToken: {token: mine, caCertHashes: [h], unsafeSkipCAVerification: true}}}`,
			"Join.discovery.bootstrapToken", `{"apiServerEndpoint":"api.test:6443","caCertHashes":["h"],"token":"mine","unsafeSkipCAVerification":false}`,
		},
		{"DNS in the first family", init, v134, `cluster: {networking: {serviceSubnet: "fd00::/112,10.96.0.0/16"}}`, "Kubelet.clusterDNS", `["fd00::a"]`},
		{"own DNS stays", init, v134, `kubelet: {clusterDNS: [169.254.20.10]}`, "Kubelet.clusterDNS", `["169.254.20.10"]`},
		{"IPv6 is detected", init, v134, `cluster: {networking: {serviceSubnet: "fd00::/112"}}`, "Init.localAPIEndpoint.advertiseAddress", `"::"`},
		{"no grace, no critical grace", init, v134, `kubelet: {shutdownGracePeriod: 0s}`, "Kubelet.shutdownGracePeriodCriticalPods", `"0s"`},
		{"grace covers critical grace", init, v134, `kubelet: {shutdownGracePeriodCriticalPods: 3m}`, "Kubelet.shutdownGracePeriod", `"4m0s"`},
		{"grace by priority", init, v134, `kubelet: {shutdownGracePeriodByPodPriority: [{priority: 0}]}`, "Kubelet.shutdownGracePeriod", `null`},
		{"v1beta3 discovery timeout", worker, v130, `join: {timeouts: {discovery: 9m}}`, "Join.discovery.timeout", `"9m"`},
		{"v1beta3 has no timeouts", worker, v130, `join: {timeouts: {discovery: 9m}}`, "Join.timeouts", `null`},
		{"v1beta3 etcd flags", init, v130, `cluster: {etcd: {local: {extraArgs: [{name: a, value: b}]}}}`, "Cluster.etcd.local.extraArgs", `{"a":"b"}`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := node(t, tt.role, tt.documents)
			d, err := Node(c, tt.version)
			if got := at(t, d, tt.path); err != nil || got != tt.want {
				t.Errorf("got %s, %v; want %s", got, err, tt.want)
			}
			if !reflect.DeepEqual(c, node(t, tt.role, tt.documents)) {
				t.Error("the context changed")
			}
		})
	}
}

func TestNodeRefusesWhatItCannotWrite(t *testing.T) {
	c := node(t, domain.RoleInit, `cluster: {scheduler: {extraArgs: [{name: a, value: b}, {name: a, value: c}]}}`)
	for _, version := range []domain.Version{{}, v130} {
		if _, err := Node(c, version); err == nil {
			t.Errorf("no error for %v", version)
		}
	}
}

func TestSharedIsTheSameForEveryRole(t *testing.T) {
	const documents = `{init: {timeouts: {controlPlaneComponentHealthCheck: 8m}}, kubeProxy: {mode: ipvs}}`
	want, err := Node(node(t, domain.RoleInit, documents), v130)
	if err != nil {
		t.Fatal(err)
	}
	want.Init = nil
	if got, err := Shared(node(t, domain.RoleWorker, documents), v130); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestAsControlPlane(t *testing.T) {
	const documents = `
init: {nodeRegistration: {name: a, taints: []}, localAPIEndpoint: {bindPort: 7443}, patches: {directory: /p}, skipPhases: [addon]}
join: {nodeRegistration: {name: b}}`
	c := node(t, domain.RoleInit, documents)
	got := AsControlPlane(c)
	want := node(t, domain.RoleControlPlane,
		`join: {nodeRegistration: {name: b, taints: []}, controlPlane: {localAPIEndpoint: {bindPort: 7443}}, patches: {directory: /p}}`)
	if got.Role != want.Role || !reflect.DeepEqual(got.Kubeadm.Join, want.Kubeadm.Join) {
		t.Errorf("got %s %v", got.Role, got.Kubeadm.Join)
	}
	if !reflect.DeepEqual(c, node(t, domain.RoleInit, documents)) {
		t.Error("the context changed")
	}
}

func TestKubeletPatch(t *testing.T) {
	for given, want := range map[string]string{
		`{}`:                         `null`,
		`{maxPods: 9}`:               `{"maxPods":9}`,
		`{shutdownGracePeriod: 30s}`: `{"shutdownGracePeriod":"30s","shutdownGracePeriodCriticalPods":"15s"}`,
		`{shutdownGracePeriodByPodPriority: [{}]}`: `{"shutdownGracePeriod":"0s","shutdownGracePeriodByPodPriority":[{}],"shutdownGracePeriodCriticalPods":"0s"}`,
	} {
		patch := KubeletPatch(node(t, domain.RoleWorker, "kubelet: "+given))
		if got := at(t, Documents{Kubelet: patch}, "Kubelet"); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestRedaction(t *testing.T) {
	c := node(t, domain.RoleInit, `
cluster:
  apiServer:
    extraEnvs: [{name: KEY, value: s3cret}]
    extraArgs: [{name: oidc-client-secret, value: s3cret}, {name: etcd-servers, value: "https://me:s3cret@etcd"}, {name: v, value: shown}]
join: {discovery: {tlsBootstrapToken: s3cret, bootstrapToken: {token: s3cret}}}
kubelet: {staticPodURLHeader: {Authorization: [s3cret]}}`)
	c.Env = map[string]string{"http_proxy": "me:s3cret@s3cret@proxy:3128", "KEY": "s3cret"}
	shown := []any{RedactedContext(c)}
	for _, version := range []domain.Version{v130, v134} {
		d, err := Node(c, version)
		if err != nil {
			t.Fatal(err)
		}
		shown = append(shown, d.Redacted())
		if !strings.Contains(at(t, d, "Init"), c.Token.CertificateKey()) {
			t.Error("the original was redacted")
		}
	}
	for _, value := range shown {
		text, err := json.Marshal(value)
		leaks := func(secret string) bool { return strings.Contains(string(text), secret) }
		if err != nil || !leaks("shown") || slices.ContainsFunc([]string{"s3cret", string(c.Token), c.Token.BootstrapToken(), c.Token.CertificateKey()}, leaks) {
			t.Errorf("got %s, %v", text, err)
		}
	}
}

func TestDroppedKubeletFlag(t *testing.T) {
	for name, want := range map[string]bool{
		"network-plugin": true, "keep-terminated-pod-volumes": true, "cloud-config": true, "pod-infra-container-image": false, "a-vendors-own": false,
	} {
		if DroppedKubeletFlag(name, v134) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
