package config

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
)

func TestBuiltinSections(t *testing.T) {
	got := loadSections("init", "192.0.2.1", "{network: {cni: Flannel}, storage: {local: }, loadBalancer: {addresses: [192.0.2.200-192.0.2.210]}, firewall: {}}")
	c := got.Cluster
	if c == nil || len(got.Warnings) > 0 {
		t.Fatal(got.Problems, got.Warnings)
	}
	if c.Network.Backend != "vxlan" || c.Storage.Path != domain.DefaultVolumesPath || len(c.LoadBalancer.Addresses) != 1 || c.Firewall.CNI != "flannel" {
		t.Errorf("got %+v, %+v, %+v, %+v", c.Network, c.Storage, c.LoadBalancer, c.Firewall)
	}
	for _, tt := range []struct{ role, sections, podSubnet string }{
		{"init", "network: {cni: flannel}", "10.244.0.0/16"},
		{"init", "{network: {cni: flannel}, clusterConfiguration: {networking: {podSubnet: ''}}}", "10.244.0.0/16"},
		{"init", "{network: {cni: flannel}, clusterConfiguration: {networking: {podSubnet: 10.5.0.0/16}}}", "10.5.0.0/16"},
		{"controlplane", "network: {cni: flannel}", ""},
		{"init", "network: {cni: none}", ""},
	} {
		if got := loadSections(tt.role, "192.0.2.1", tt.sections); got.Cluster == nil || got.Cluster.Kubeadm.Cluster.Text("networking", "podSubnet") != tt.podSubnet {
			t.Errorf("%s with %s: got %+v, %v", tt.role, tt.sections, got.Cluster, got.Problems)
		}
	}
	off := loadSections("init", "192.0.2.1", "{network: {cni: none}, storage: {local: {enabled: false}}}").Cluster
	stored, _ := json.Marshal(off)
	if without, _ := json.Marshal(loadSections("init", "192.0.2.1", "{}").Cluster); string(stored) != string(without) {
		t.Errorf("sections that are off give %s, and none %s", stored, without)
	}
}

func TestBuiltinAndChartMistakes(t *testing.T) {
	const (
		flannel = "network: {cni: flannel}, "
		ownCNI  = `'{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: net}, spec: {template: {spec: {volumes: [{hostPath: {path: /etc/cni/net.d}}]}}}}'`
	)
	balancer := func(addresses string) string { return "loadBalancer: {addresses: [" + addresses + "]}" }
	chart := func(keys string) string { return "addons: {charts: {shop: {" + keys + "}}}" }
	for _, tt := range []struct{ sections, key, says string }{
		{"network: {backend: vxlan}", "network.cni", "missing"},
		{"network: {cni: calico}", "network.cni", "flannel, none"},
		{flannel + "firewall: {cni: calico}", "network.cni", "second CNI, from cluster.config.firewall.cni"},
		{flannel + "addons: {manifests: {net: " + ownCNI + "}}", "network.cni", "second CNI"},
		{flannel + chart("chart: /charts/cilium-1.16.0.tgz"), "network.cni", "second CNI"},
		{flannel + "clusterConfiguration: {networking: {serviceSubnet: '2001:db8::/112'}}", "network.cni", "no default for IPv6"},
		{flannel + "clusterConfiguration: {networking: {serviceSubnet: 10.244.0.0/20}}", "clusterConfiguration.networking.podSubnet", "overlaps"},
		{flannel + "clusterConfiguration: {proxy: {disabled: true}}", "clusterConfiguration.proxy.disabled", "needs kube-proxy"},
		{"storage: {local: {path: volumes}}", "storage.local.path", "absolute"},
		{"storage: {local: {path: /}}", "storage.local.path", "top"},
		{"storage: {local: {path: /var/lib/kubelet/pods/../data}}", "storage.local.path", "may clear /var/lib/kubelet"},
		{balancer(""), "loadBalancer.addresses", "missing"},
		{balancer("192.0.2.200-210"), "loadBalancer.addresses[0]", "not an address or a range"},
		{balancer("192.0.2.0/28"), "loadBalancer.addresses[0]", "the endpoint 192.0.2.1"},
		{balancer("10.96.0.7"), "loadBalancer.addresses[0]", "serviceSubnet 10.96.0.0/12"},
		{flannel + balancer("10.244.3.1"), "loadBalancer.addresses[0]", "podSubnet"},
		{"peers: [192.0.2.12], " + balancer("192.0.2.10-192.0.2.20"), "loadBalancer.addresses[0]", "the control plane 192.0.2.12"},
		{"node: {ranges: [192.0.2.30/32]}, " + balancer("192.0.2.30"), "loadBalancer.addresses[0]", "the node's address"},
		{balancer("127.0.0.2"), "loadBalancer.addresses[0]", "reserved"},
		{balancer("192.0.2.208/28, 192.0.2.210"), "loadBalancer.addresses[1]", "earlier item"},
		{balancer(strings.Repeat("192.0.2.9, ", 257)), "loadBalancer.addresses", "more than 256"},
		{chart(""), "addons.charts.shop.chart", "missing"},
		{chart("chart: bitnami/nginx"), "addons.charts.shop.chart", "where the chart is"},
		{chart("chart: --help, repository: 'https://c.example', version: 1.0.0"), "addons.charts.shop.chart", "bare name"},
		{chart("chart: 'oci://r.example:5000/shop'"), "addons.charts.shop.version", "missing"},
		{chart("chart: shop, repository: 'https://c.example', version: ^1.0"), "addons.charts.shop.version", "exact"},
		{chart("chart: shop, repository: 'oci://c.example', version: 1.0.0"), "addons.charts.shop.repository", "oci://"},
		{chart("chart: 'oci://me:hush@r.example/shop:1.0.0'"), "addons.charts.shop.chart", "under registries"},
		{chart("chart: /a.tgz, version: 1.0.0"), "addons.charts.shop.version", "one version already"},
		{chart("chart: 'oci://r.example/shop:1.0.0', version: 2.0.0"), "addons.charts.shop.version", "one version already"},
		{chart("chart: 'oci://r.example/shop:latest'"), "addons.charts.shop.chart", "exact"},
		{chart("chart: 'https://c.example/shop.tgz?token=hush'"), "addons.charts.shop.chart", "where the chart is"},
		{chart("chart: shop, repository: 'https://c.example/?token=hush', version: 1.0.0"), "addons.charts.shop.repository", "under registries"},
		{chart("chart: /a.tgz, namespace: My_Shop"), "addons.charts.shop.namespace", "namespace"},
		{chart("chart: /a.tgz, timeout: 2h"), "addons.charts.shop.timeout", "1s to 1h"},
		{chart("chart: /a.tgz, values: [hush]"), "addons.charts.shop.values", "wrong type"},
		{chart("chart: /a.tgz, values: hush"), "addons.charts.shop.values", "wrong type"},
		{chart("chart: /a.tgz, values: {db: {password: !vault hush}}"), "addons.charts.shop.values.db.password", "tag"},
		{chart("chart: /a.tgz, values: {a: hush, a: hush}"), "addons.charts.shop.values.a", "repeated"},
		{"addons: {charts: {Shop: {chart: /a.tgz}}}", "addons.charts.Shop", "release"},
		{"addons: {charts: {shop: {chart: /a.tgz}}, remove: [shop]}", "addons.remove[0]", "also under charts"},
	} {
		got := loadSections("init", "192.0.2.1", "{"+tt.sections+"}")
		if len(got.Problems) != 1 {
			t.Errorf("%.80s: got %v", tt.sections, got.Problems)
		} else if p := got.Problems[0]; p.Key != "cluster.config."+tt.key || p.Line != 7 || !strings.Contains(p.String(), tt.says) || strings.Contains(p.String(), "hush") {
			t.Errorf("%.80s: got %s", tt.sections, p)
		}
	}
}

func TestValuesReachHelmAsTheyWereWritten(t *testing.T) {
	const values = `{tag: "1.10", count: 3, enabled: true, drop: null, word: 'yes', tpl: "{{ .Release.Name }}", lines: "a\n b\n", list: [], vat: {"NO": 25, "off": 1, "y": 2, "1.10": 3, "~": 4}, password: hush}`
	want, _ := yaml.YAMLToJSON([]byte(values))
	asText, _ := json.Marshal(values)
	for _, written := range []string{values, string(asText)} {
		got := loadSections("init", "192.0.2.1", "addons: {charts: {shop: {chart: /a.tgz, values: "+written+"}}}")
		if got.Cluster == nil || len(got.Warnings) > 0 {
			t.Fatal(got.Problems, got.Warnings)
		}
		chart := got.Cluster.Addons.Charts["shop"]
		if read, err := yaml.YAMLToJSON([]byte(chart.Values)); err != nil || string(read) != string(want) || chart.Namespace != "default" || chart.Timeout != 5*time.Minute {
			t.Errorf("helm would read %s, %v, of %+v; want %s", read, err, chart, want)
		}
		if shown, _ := json.Marshal(got.Cluster.Addons.Redacted()); strings.Contains(string(shown), "hush") || chart != got.Cluster.Addons.Charts["shop"] {
			t.Errorf("the redacted settings are %s", shown)
		}
	}
}

func TestBuiltinSectionsAcrossFiles(t *testing.T) {
	results := []Result{
		loadSections("init", "192.0.2.1", "{network: {cni: flannel}, loadBalancer: {addresses: [192.0.2.20-192.0.2.30]}}"),
		loadSections("worker", "192.0.2.1", "{firewall: {}, node: {ranges: [192.0.2.21/32]}}"),
	}
	if problems := CheckCluster(results); len(problems) != 1 || !strings.Contains(problems[0].Message, "the node's address 192.0.2.21 in worker.yaml") {
		t.Errorf("the problems are %v", problems)
	}
	if warnings := ClusterWarnings(results); len(warnings) != 2 || !strings.Contains(warnings[0].Fix, "network") || !strings.Contains(warnings[1].Fix, "loadBalancer") {
		t.Errorf("the warnings are %v", warnings)
	}
	if got := loadSections("worker", "192.0.2.1", "storage: {local: {path: /var/volumes}}"); len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0].Message, "lose the volumes") {
		t.Errorf("a path that a reboot clears gives %v", got.Warnings)
	}
}
