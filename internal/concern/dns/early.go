package dns

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
	"kairos-kubeadm/utils/retry"
)

// kubeProxyHealth opens just before kube-proxy writes its first rules.
const kubeProxyHealth = "127.0.0.1:10256"

// FreeEarlyConnections helps pods that dial the API's Service just before kube-proxy has written its rules, as CoreDNS
// does. The kernel remembers such a connection as not translated, so it would hang until it times out.
func FreeEarlyConnections(ctx context.Context, m machine.Machine, desired func() domain.Desired) {
	for m.Disk.Exists(paths.KubeletConfig) != machine.Yes {
		if !delay.For(ctx, 2*time.Second) {
			return
		}
	}
	err := retry.Until(ctx, 5*time.Minute, 250*time.Millisecond, func(ctx context.Context) error {
		return m.Network.Reach(ctx, kubeProxyHealth)
	})
	config := desired().Cluster
	if err != nil || config == nil {
		return
	}
	first, _, _ := strings.Cut(config.ServiceSubnet(), ",")
	services, err := netip.ParsePrefix(first)
	if err != nil {
		return
	}
	client := services.Masked().Addr().Next().String()
	forget := command.Command{Name: "conntrack", Args: []string{"-D", "-p", "tcp", "--state", "SYN_SENT", "--orig-dst", client, "--reply-src", client}}
	_ = retry.Until(ctx, 10*time.Second, 400*time.Millisecond, func(ctx context.Context) error {
		// It fails when nothing matches, and in an image without conntrack.
		_, _ = m.Programs.Run(ctx, forget)
		return errors.New("the rules may still be coming")
	})
}
