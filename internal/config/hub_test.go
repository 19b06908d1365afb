package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
)

const hubAccess = "server: 'https://hub.example.com:6443/', token: hush"

func withHub(keys string) string { return "hub: {name: shop, argoCD: {}, " + keys + "}" }

func hubKubeconfig(cluster, user string) string {
	return fmt.Sprintf("kubeconfig: %q", "{contexts: [{name: a, context: {cluster: a, user: a}}], "+
		"clusters: [{name: a, cluster: {server: 'https://hub.example.com:6443', "+cluster+"}}], users: [{name: a, user: {"+user+"}}]}")
}

func TestHubSection(t *testing.T) {
	access := domain.HubAccess{Server: "https://hub.example.com:6443", Token: "hush"}
	proxied := access
	proxied.Proxy = "http://me:hush@proxy.example.com"
	usual := domain.Registration{Name: "shop", ClusterRole: "cluster-admin", ArgoCDNamespace: "argocd"}
	expiring := usual
	expiring.TokenLifetime = 720 * time.Hour
	for sections, want := range map[string]domain.Hub{
		withHub(hubAccess + ", tokenLifetime: 720h"):                                    {Access: access, Registration: expiring},
		withHub(hubAccess + ", tokenLifetime: 0"):                                       {Access: access, Registration: usual},
		withHub(hubAccess):                                                              {Access: access, Registration: usual},
		withHub(hubKubeconfig("proxy-url: '"+string(proxied.Proxy)+"'", "token: hush")): {Access: proxied, Registration: usual},
		"hub: {name: shop, clusterProfile: , clusterRole: view, address: 192.0.2.1, labels: {wave: 2}, " + hubAccess + "}": {Access: access, Registration: domain.Registration{
			Name: "shop", ClusterRole: "view", ProfileNamespace: "cluster-inventory", Address: "https://192.0.2.1:6443", Labels: map[string]string{"wave": "2"},
		}},
	} {
		got := loadSections("init", "192.0.2.1", sections)
		if got.Cluster == nil || len(got.Warnings) > 0 {
			t.Fatalf("%s: %v %v", sections, got.Problems, got.Warnings)
		}
		if shown, _ := json.Marshal(got.Cluster.Hub.Redacted()); strings.Contains(string(shown), "hush") {
			t.Errorf("the redacted settings are %s", shown)
		}
		if !reflect.DeepEqual(got.Cluster.Hub, &want) {
			t.Errorf("%s: got %+v", sections, got.Cluster.Hub)
		}
	}
}

func TestHubMistakes(t *testing.T) {
	for _, tt := range []struct{ sections, key string }{
		{"hub: {name: shop, " + hubAccess + "}", ""},
		{"hub: {name: Shop/12, argoCD: {}, " + hubAccess + "}", ".name"},
		{withHub("token: hush"), ""},
		{withHub("server: 'http://hub.example.com', token: hush"), ".server"},
		{withHub("server: 'https://me:hush@hub.example.com', token: hush"), ".server"},
		{withHub("server: 'https://hub.example.com', token: Bearer hush"), ".token"},
		{withHub("server: 'https://hub.example.com', token: [hush]"), ".token"},
		{withHub(hubAccess + ", ca: hush"), ".ca"},
		{withHub(hubAccess + ", tokenLifetime: 9m"), ".tokenLifetime"},
		{withHub(hubAccess + ", tokenLifetime: -1h"), ".tokenLifetime"},
		{withHub(hubAccess + ", tokenLifetime: 87601h"), ".tokenLifetime"},
		{withHub(hubAccess + ", tokenLifetime: 30d"), ".tokenLifetime"},
		{withHub(hubAccess + ", address: 'https://me:hush@shop.example.com'"), ".address"},
		{withHub(hubAccess + ", clusterRole: ../secrets"), ".clusterRole"},
		{withHub(hubAccess + ", clusterProfile: {namespace: a/b}"), ".clusterProfile.namespace"},
		{withHub(hubAccess + ", labels: {region: far north}"), ".labels.region"},
		{withHub(hubAccess + ", labels: {argocd.argoproj.io/secret-type: repository}"), ".labels.argocd.argoproj.io/secret-type"},
		{withHub(hubAccess + ", " + hubKubeconfig("", "token: hush")), ".kubeconfig"},
		{withHub("kubeconfig: hush"), ".kubeconfig"},
		{withHub("kubeconfig: {users: [{user: {token: hush}}]}"), ".kubeconfig"},
		{withHub(hubKubeconfig("", "")), ".kubeconfig"},
		{withHub(hubKubeconfig("", "token: REDACTED")), ".kubeconfig"},
		{withHub(hubKubeconfig("", "exec: {command: hush}")), ".kubeconfig"},
		{withHub(hubKubeconfig("", "tokenFile: /hush")), ".kubeconfig"},
		{withHub(hubKubeconfig("", "client-key-data: hush")), ".kubeconfig"},
		{withHub(hubKubeconfig("insecure-skip-tls-verify: true", "token: hush")), ".kubeconfig"},
		{withHub(hubKubeconfig("proxy-url: 'me:hush@proxy'", "token: hush")), ".kubeconfig"},
	} {
		got := loadSections("init", "192.0.2.1", tt.sections).Problems
		if len(got) != 1 || got[0].Key != "cluster.config.hub"+tt.key || strings.Contains(fmt.Sprint(got), "hush") {
			t.Errorf("%s: got %v", tt.sections, got)
		}
	}
}

func TestHubWarnings(t *testing.T) {
	if got := loadSections("worker", "192.0.2.1", withHub(hubAccess)); got.Cluster == nil || got.Cluster.Hub != nil || len(got.Warnings) != 1 {
		t.Errorf("on a worker: got %v %v", got.Problems, got.Warnings)
	}
	outside := withHub(hubAccess + ", address: shop.example.com")
	for sections, want := range map[string]int{outside: 1, outside + "\n    clusterConfiguration: {apiServer: {certSANs: ['*.example.com']}}": 0} {
		if got := loadSections("init", "192.0.2.1", sections); got.Cluster == nil || len(got.Warnings) != want {
			t.Errorf("%s: got %v %v", sections, got.Problems, got.Warnings)
		}
	}
}
