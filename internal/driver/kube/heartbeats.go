package kube

import (
	"context"
	"net/http"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

const nodeLeases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"

// noteClock takes a date between the request and its answer for the same time, so that a slow link is no wrong clock.
func (c *Client) noteClock(response *http.Response, sent time.Time) {
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ahead = max(0, time.Until(date)) + min(0, date.Sub(sent.Truncate(time.Second)))
	}
}

// Ahead is how far the clock of the last server to answer is ahead of this machine's, or behind it if negative.
func (c *Client) Ahead() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ahead
}

// current takes one from the future for none, or a kubelet with a fast clock would vouch for the API long after its last write.
func current(lease coordinationv1.Lease, now time.Time) bool {
	lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 40)) * time.Second
	return lease.Spec.RenewTime != nil && now.Sub(lease.Spec.RenewTime.Time).Abs() < lasts
}

// StoresOwnHeartbeat reports whether the latest heartbeat of this machine's kubelet, which runs as node, is recent.
// That shows that the API takes writes, without a write of ours.
func (c *Client) StoresOwnHeartbeat(ctx context.Context, node string) (bool, error) {
	lease, err := Get[coordinationv1.Lease](ctx, c, nodeLeases+"/"+node)
	return current(lease, time.Now()), ignore(err, http.StatusNotFound)
}

// StoresAnyHeartbeat is the same for any kubelet, by the API server's clock, which the kubelet beside it shares.
func (c *Client) StoresAnyHeartbeat(ctx context.Context) (bool, error) {
	list, err := Get[coordinationv1.LeaseList](ctx, c, nodeLeases)
	now := time.Now().Add(c.Ahead())
	return slices.ContainsFunc(list.Items, func(lease coordinationv1.Lease) bool { return current(lease, now) }), err
}
