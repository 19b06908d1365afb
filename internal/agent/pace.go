package agent

import (
	"context"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
)

// How long a settled node is left alone.
const (
	settledControlPlane = 15 * time.Second
	// Workers are many, so each looks at the cluster less than once a minute.
	settledWorker = time.Minute
	// A control plane's pass takes over thirty requests, so it makes fewer where the workers already ask a lot.
	settledInLargeCluster = 30 * time.Second
	// Most trouble passes by itself within moments, and `status` should not go on showing it for a minute.
	afterNewTrouble = 15 * time.Second
	troubleIsNew    = 2 * time.Minute
)

const (
	// A cluster with more Nodes than largeCluster is large.
	largeCluster = 500
	countEvery   = 10 * time.Minute
)

// pace knows the cluster's size.
type pace struct {
	nodes   int
	counted time.Time
}

// rest is for a member that has nothing to do.
func (p *pace) rest(ctx context.Context, n *concern.Node, conditions api.Conditions) time.Duration {
	if slices.ContainsFunc(conditions, func(c api.Condition) bool {
		return c.Health.Worse(api.Unknown) && time.Since(c.Since).Abs() < troubleIsNew
	}) {
		return afterNewTrouble
	}
	if !n.IsControlPlane() {
		return settledWorker
	}
	// Not in a service's first minutes, when it has more pressing work.
	if p.counted.IsZero() {
		p.counted = time.Now()
	} else if time.Since(p.counted) > countEvery && n.Admin() != nil {
		p.counted = time.Now()
		// After a failure it is taken for small, which only costs requests.
		_ = n.WithOwnAPI(func(client *kube.Client) (err error) {
			p.nodes, err = client.CountNodes(ctx)
			return err
		})
	}
	if p.nodes > largeCluster {
		return settledInLargeCluster
	}
	return settledControlPlane
}
