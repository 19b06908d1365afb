package addons

import (
	"context"
	"errors"
	"time"

	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/helm"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

var chartBackoff = engine.Backoff{First: 5 * time.Second, Longest: 5 * time.Minute}

// chartTurns are their own, since helm may wait for minutes, and a manifest may be what it waits for.
func chartTurns() *engine.Turns {
	return &engine.Turns{Lease: "kairos-kubeadm-charts", Rule: "One control plane at a time runs helm"}
}

// helmTask starts afresh when any chart changes.
func (n facts) helmTask(own Node) engine.Task {
	var revisions []string
	for _, addon := range own.Addons {
		revisions = append(revisions, addon.Revision)
	}
	return n.Task("charts", n.Goal()+fingerprint.Short(revisions), chartBackoff)
}

// applyCharts returns once the attempt has begun. Helm goes on beside the loop, which must stay free for repairs.
func (n facts) applyCharts(ctx context.Context) error {
	own := n.ownAddons()
	h := helm.Helm{Machine: n.Machine, Home: paths.Run + "/helm", Env: n.Environ(), Registries: n.Config.Registries, Server: n.Found.APIAddress}
	turn := make(chan error, 1)
	_, err := n.helmTask(own).Start(ctx, func(ctx context.Context) error {
		begun := false
		err := n.AloneAtLength(ctx, n.attempts.chartTurns, func(ctx context.Context, client *kube.Client) error {
			begun = true
			return errors.Join(own.ApplyCharts(ctx, client, h, func() { turn <- nil }), n.Disk.Remove(h.Home))
		})
		if !begun {
			turn <- err
			return engine.ErrNoAttempt
		} else if err != nil && !errors.Is(err, errChartsLeft) && ctx.Err() == nil {
			n.Log.Errorf("The work on charts was cut short: %v", err)
		}
		return err
	})
	if err != nil {
		return err
	}
	return <-turn
}
