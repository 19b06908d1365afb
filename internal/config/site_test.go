package config

import (
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/stages"
)

func TestSiteMistakes(t *testing.T) {
	const secret = "security: {controlPlaneSecret: " + aSecret + "}\n    "
	for _, tt := range []struct{ role, sections, key string }{
		{"init", "node: {name: not_a_name}", "node.name"},
		{"init", "node: {name: a}\n    initConfiguration: {nodeRegistration: {name: b}}", "nodeRegistration.name"},
		{"init", "node: {ranges: [192.0.2.0/33]}", "ranges[0]"},
		{"init", "node: {interface: eth1}\n    initConfiguration: {localAPIEndpoint: {advertiseAddress: 192.0.2.1}}", "advertiseAddress"},
		{"init", `node: {hosts: {api: "192.0.2.1\n0.0.0.0 other"}}`, "hosts.api"},
		{"worker", "node: {labels: {node-role.kubernetes.io/worker: x}}", "node-role.kubernetes.io/worker"},
		{"init", "node: {modules: [--remove]}", "modules[0]"},
		{"init", "node: {sysctls: {../../etc/passwd: x}}", "etc/passwd"},
		{"init", "node: {sysctls: {net.ipv4.ip_forward: 0}}", "ip_forward"},
		{"init", "node: {staticPods: {a: 'kind: Deployment'}}", "staticPods.a"},
		{"init", "firewall: {rules: [{port: '22; flush ruleset'}]}", "port"},
		{"init", "firewall: {nodes: ['192.0.2.0/24 accept']}", "nodes[0]"},
		{"init", "firewall: {cni: weave}", "cni"},
		{"init", "registries: {../x: {insecure: true}}", "../x"},
		{"init", "registries: {a.example: {mirrors: ['https://me:" + aSecret + "@b.example']}}", "mirrors[0]"},
		{"init", "registries: {a.example: {password: " + aSecret + "}}", "a.example"},
		{"init", "registries: {a.example: {ca: nonsense}}", "ca"},
		{"init", "hardening: {encryptSecrets: true}", "encryptSecrets"},
		{"init", secret + "hardening: {encryptSecrets: true}\n    clusterConfiguration: {apiServer: {extraArgs: {encryption-provider-config: /x}}}", "encryption-provider-config"},
	} {
		problems := loadSections(tt.role, "192.0.2.100", tt.sections).Problems
		if len(problems) != 1 || !strings.HasSuffix(problems[0].Key, tt.key) || strings.Contains(problems[0].String(), aSecret) {
			t.Errorf("%s: got %v, want one problem at %s", tt.sections, problems, tt.key)
		}
	}
}

func TestTheUsersValuesWinOverTheProfile(t *testing.T) {
	c := loadSections("init", "192.0.2.100", `hardening: {profile: cis}
    kubeletConfiguration: {seccompDefault: false}
    clusterConfiguration: {apiServer: {extraArgs: {profiling: true}}}`).Cluster
	cluster := c.Kubeadm.Cluster
	if cluster.APIServerArg("profiling") != "true" || c.Kubeadm.Kubelet["seccompDefault"] != false {
		t.Errorf("the user's values are lost: %v", c.Kubeadm)
	}
	if cluster.Arg("profiling", "scheduler", "extraArgs") != "false" || cluster.APIServerArg("audit-policy-file") != domain.AuditPolicy {
		t.Errorf("the profile is missing: %v", cluster)
	}
}

func TestShownStagesHideTheSectionsSecrets(t *testing.T) {
	c := loadSections("init", "192.0.2.100", `security: {controlPlaneSecret: `+aSecret+`}
    registries: {a.example: {username: me, password: `+aSecret+`}}
    node: {staticPods: {a: "{kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, args: [`+aSecret+`]}]}}"}}`).Cluster
	count := func(c domain.ClusterContext) int {
		file, err := stages.File(domain.Desired{Cluster: &c}, false)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Count(string(file), aSecret)
	}
	// Once in each of the two prepare steps.
	if hidden, whole := count(render.RedactedContext(*c)), count(*c); hidden != 0 || whole != 2*3 {
		t.Errorf("the secret appears %d times when hidden and %d times when not", hidden, whole)
	}
}
