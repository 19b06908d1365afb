package node

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/coredns"
	"kairos-kubeadm/internal/driver/kube"
)

// dnsSpreading slows down while evictions do not help, as when the other nodes are full.
type dnsSpreading struct {
	surplus *corev1.Pod
	pause   time.Duration
	next    time.Time
}

func (s *step) observeDNS(ctx context.Context, client *kube.Client) {
	// The next pass looks again, and the other facts say whether the cluster can be read.
	surplus, settled, _ := coredns.Surplus(ctx, client)
	if settled {
		s.dns = dnsSpreading{}
	}
	if s.dns.surplus = surplus; surplus != nil && time.Now().After(s.dns.next) {
		s.Member.SurplusDNS = surplus.Name
	}
}

// spreadDNS does not fail: a refusal, such as a disruption budget's, must not keep the node from converging.
func (s *step) spreadDNS(ctx context.Context) error {
	s.dns.pause = min(max(4*s.dns.pause, 30*time.Second), 24*time.Hour)
	s.dns.next = time.Now().Add(s.dns.pause)
	if err := s.withOwnAPI(func(client *kube.Client) error { return client.Evict(ctx, *s.dns.surplus) }); err != nil {
		s.log.Warnf("%s stays where it is: %v", s.Member.SurplusDNS, err)
	}
	return nil
}
