package config

import (
	"fmt"
	"strings"
	"testing"
)

// Each of these is accepted. says is in its warnings, or is "" if it has none.
func TestWarningsOfWhatMayNotWork(t *testing.T) {
	addon := func(object string) string { return fmt.Sprintf("addons: {manifests: {cni: %q}}", object) }
	flannel := addon(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {net-conf.json: "{\n \"Network\": \"10.244.0.0/16\"}"}}`)
	calico := addon(`{apiVersion: operator.tigera.io/v1, kind: Installation, metadata: {name: a}, spec: {calicoNetwork: {ipPools: [{cidr: 192.168.0.0/16}]}}}`)
	const pods = "clusterConfiguration: {networking: {podSubnet: 10.244.0.0/16}}, "
	for _, tt := range []struct{ other, sections, says string }{
		{"", pods + flannel, ""},
		{"", flannel, "Flannel exits"},
		{"", pods + calico, "Calico has the range 192.168.0.0/16"},
		{"", addon(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "${HOME} {{ .Name }}"}}`), ""},
		{"", "node: {sysctls: {vm.swappiness: '${SWAPPINESS:-1}'}}", "${NAME}"},
		{"", "initConfiguration: {nodeRegistration: {kubeletExtraArgs: {provider-id: 'edge://{{.Random}}'}}}", "template"},
		{"hostname: till-{{ trunc 4 .MachineID }}", "", ""},
		{"hostname: till_{{ trunc 4 .MachineID }}", "", "hostname"},
		{"hostname: " + strings.Repeat("a", 64), "", "hostname"},
		{"hostname: till_1", "node: {name: till-1}", ""},
		{"", "clusterConfiguration: {certificatesDir: /etc/pki/kubernetes}", "the cluster's keys"},
		{"", "clusterConfiguration: {etcd: {local: {dataDir: /var/lib/etcd-data}}}", "lose the cluster"},
		{"install: {bind_mounts: [/var/lib/etcd-data]}", "clusterConfiguration: {etcd: {local: {dataDir: /var/lib/etcd-data}}}", ""},
		{"", "resetConfiguration: {force: true}", "ResetConfiguration is not used"},
		{"", "peers: [10.96.5.11]", "the default serviceSubnet 10.96.0.0/12 holds the machine address 10.96.5.11"},
		{"", "joinConfiguration: {discovery: {bootstrapToken: {apiServerEndpoint: '192.0.2.9:6443'}}}", "not at control_plane_host"},
	} {
		text := fmt.Sprintf("#cloud-config\n%s\ncluster: {role: init, cluster_token: a-token-for-tests, control_plane_host: 192.0.2.1, config: {%s}}\n", tt.other, tt.sections)
		result := Load("f.yaml", []byte(text), Options{})
		if got := fmt.Sprint(result.Warnings); result.Cluster == nil || !strings.Contains(got, tt.says) || tt.says == "" && got != "[]" {
			t.Errorf("%s %s: got %v %s, want %q", tt.other, tt.sections, result.Problems, got, tt.says)
		}
	}
}
