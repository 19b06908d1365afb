package node

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
	"kairos-kubeadm/utils/retry"
)

// hurryKubelet restarts a joining control plane's kubelet if it has no certificate when its API server is ready.
// From 1.33 it asks that server for one, and has by then backed off for up to 15 seconds.
func (s *step) hurryKubelet(ctx context.Context) {
	err := retry.Until(ctx, s.healthLimit(), 200*time.Millisecond, func(ctx context.Context) error { return s.checkStaticPod(ctx, part.APIServer) })
	if err == nil && s.machine.Disk.Exists(paths.BootstrapKubeconfig) == machine.Yes && s.machine.Disk.Exists(paths.KubeletClientCert) == machine.No {
		if err := s.units().Restart(ctx, systemd.Kubelet); err != nil {
			s.log.Warn(err)
		}
	}
}

// kubeProxyHealth opens just before kube-proxy writes its first rules.
const kubeProxyHealth = "127.0.0.1:10256"

// FreeEarlyConnections helps pods that dial the API's Service just before kube-proxy has written its rules, as CoreDNS
// does. The kernel remembers such a connection as not translated, so it would hang until it times out.
func (s *Node) FreeEarlyConnections(ctx context.Context) {
	for s.machine.Disk.Exists(paths.KubeletConfig) != machine.Yes {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
	}
	err := retry.Until(ctx, 5*time.Minute, 250*time.Millisecond, func(ctx context.Context) error {
		return s.machine.Network.Reach(ctx, kubeProxyHealth)
	})
	config := s.ReadDesired().Cluster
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
		_, _ = s.machine.Programs.Run(ctx, forget)
		return errors.New("the rules may still be coming")
	})
}
