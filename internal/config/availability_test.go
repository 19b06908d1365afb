package config

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
)

const aSecret = "only-control-planes-know-this-one"

func loadSections(role, host, sections string) Result {
	text := "#cloud-config\ncluster:\n  role: " + role + "\n  cluster_token: a-token-that-all-the-nodes-share\n  control_plane_host: " + host + "\n  config:\n    " + sections + "\n"
	return Load(role+".yaml", []byte(text), Options{})
}

func TestVIPSection(t *testing.T) {
	vip := func(address string, id int) *domain.VIP {
		return &domain.VIP{Address: netip.MustParseAddr(address), RouterID: id}
	}
	for _, tt := range []struct {
		host, sections string
		want           *domain.VIP
	}{
		{"192.0.2.100", "vip:", vip("192.0.2.100", 100)},
		{"192.0.2.100", "vip: {routerID: 7}", vip("192.0.2.100", 7)},
		{"2001:db8::100", "vip: {}", vip("2001:db8::100", 255)},
		{"api.example.com", "vip: {address: 192.0.2.9}", vip("192.0.2.9", 9)},
		{"api.example.com", "vip: {enabled: false}", nil},
	} {
		if got := loadSections("init", tt.host, tt.sections); got.Cluster == nil || !reflect.DeepEqual(got.Cluster.VIP, tt.want) {
			t.Errorf("%s: got %+v, %v", tt.sections, got.Cluster, got.Problems)
		}
	}
}

func TestAvailabilityMistakes(t *testing.T) {
	for _, tt := range []struct{ role, host, sections, key string }{
		{"init", "api.example.com", "vip:", "vip"},
		{"init", "192.0.2.100", "vip: {address: 192.0.2.101}", "vip.address"},
		{"init", "192.0.2.100", "vip: {routerID: 256}", "vip.routerID"},
		{"init", "192.0.2.100", `vip: {interface: "eth0 }"}`, "vip.interface"},
		{"init", "192.0.2.100:8443", "vip:", "control_plane_host"},
		{"init", "192.0.2.100", "peers: [not a host]", "peers[0]"},
		{"init", "192.0.2.100", "bootstrap: nevr", "bootstrap"},
		{"init", "192.0.2.100", "bootstrap: quorum", "bootstrap"},
		{"init", "192.0.2.100", "retireAfter: 5m", "retireAfter"},
		{"init", "192.0.2.100", "retireAfter: soon", "retireAfter"},
		{"worker", "192.0.2.100", "security: {controlPlaneSecret: " + aSecret + "}", "controlPlaneSecret"},
		{"init", "192.0.2.100", "security: {controlPlaneSecret: " + aSecret[:23] + "}", "controlPlaneSecret"},
		{"init", "192.0.2.100", "security: {controlPlaneSecret: a-token-that-all-the-nodes-share}", "controlPlaneSecret"},
		{"worker", "192.0.2.100", "security: {caHash: abc}", "caHash"},
	} {
		problems := loadSections(tt.role, tt.host, tt.sections).Problems
		if len(problems) != 1 || !strings.HasSuffix(problems[0].Key, tt.key) || strings.Contains(problems[0].String(), aSecret[:23]) {
			t.Errorf("%s: got %v, want one problem at %s", tt.sections, problems, tt.key)
		}
	}
}

func TestMissingProtectionIsAdvised(t *testing.T) {
	protected := "security: {controlPlaneSecret: " + aSecret + ", caHash: " + strings.Repeat("AB", 32) + "}"
	for sections, want := range map[string]int{"peers: []": 2, protected: 0} {
		if got := loadSections("controlplane", "192.0.2.100", sections); len(got.Advice()) != want || len(got.Warnings)+len(got.Problems) > 0 {
			t.Errorf("%s: got %v, %v and %v", sections, got.Advice(), got.Warnings, got.Problems)
		}
	}
	problems := CheckCluster([]Result{loadSections("init", "192.0.2.100", protected), loadSections("controlplane", "192.0.2.100", "vip:")})
	if len(problems) != 2 {
		t.Errorf("control planes that differ in their secret and their vip: got %v", problems)
	}
}
