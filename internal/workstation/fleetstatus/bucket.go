package fleetstatus

import (
	"fmt"

	"golang.org/x/net/http/httpproxy"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/depot"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/workstation/fleet"
	"kairos-kubeadm/internal/workstation/vault"
)

// OpenBucket gives the bucket in the fleet's shared config, through this computer's proxy. instead is what to do if there is none.
func OpenBucket(network machine.Network, f fleet.Fleet, identity *vault.Identity, instead string) (*depot.Depot, error) {
	settings, err := f.Update(identity)
	if err != nil {
		return nil, err
	} else if settings.S3 == nil {
		return nil, fmt.Errorf("%s has no update.s3 in its shared config; %s", f.Path, instead)
	}
	proxy := httpproxy.FromEnvironment()
	return depot.Open(network, settings, map[string]string{domain.HTTPProxy: proxy.HTTPProxy, domain.HTTPSProxy: proxy.HTTPSProxy, domain.NoProxy: proxy.NoProxy})
}
