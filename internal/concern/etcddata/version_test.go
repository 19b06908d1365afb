package etcddata

import (
	"testing"

	"kairos-kubeadm/domain"
)

func TestEtcdMovesOneMinorForward(t *testing.T) {
	for to, refused := range map[string]bool{"3.6.0": false, "3.6.9-0": false, "3.7.0": false, "latest": false, "3.5.30": true, "3.8.0": true} {
		version, _ := domain.ParseVersion(to)
		if why := stepRefusal(domain.Version{Major: 3, Minor: 6, Patch: 5}, version); why != "" != refused {
			t.Errorf("to %s: got %q", to, why)
		}
	}
}
