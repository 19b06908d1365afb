package images

import (
	"testing"

	"kairos-kubeadm/domain"
)

func TestWhichArchivesCanWait(t *testing.T) {
	const proxy, dns, server = "registry.k8s.io/kube-proxy:v1.34.3", "example.com:5000/coredns/coredns:v1.12.1", "registry.k8s.io/kube-apiserver:v1.34.3"
	for _, tt := range []struct {
		name  string
		role  domain.Role
		tags  []string
		waits bool
	}{
		{"init without its add-ons", domain.RoleInit, []string{proxy, dns}, true},
		{"init needs an archive that also has the API server", domain.RoleInit, []string{proxy, server}, false},
		{"an unknown image may be a static pod's", domain.RoleInit, []string{"ghcr.io/kube-vip/kube-vip:v1"}, false},
		{"an archive that names nothing", domain.RoleWorker, nil, false},
		{"a worker without the control plane's", domain.RoleWorker, []string{server}, true},
		{"a worker needs kube-proxy", domain.RoleWorker, []string{proxy}, false},
		{"a joining control plane imports while it waits", domain.RoleControlPlane, []string{proxy}, false},
	} {
		if got := onlyNamed(tt.tags, laterImages[tt.role]); got != tt.waits {
			t.Errorf("%s: got %t", tt.name, got)
		}
	}
}
