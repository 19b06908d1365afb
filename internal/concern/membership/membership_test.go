package membership

import (
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/state"
)

// Otherwise the node would found a cluster after one silent probe, or never.
func TestResetForgetsWhatTheNodeHasHeard(t *testing.T) {
	for name, reset := range map[string]concern.Facts{"finished": {Held: true}, "under way": {State: state.Node{Reset: &state.Reset{}}}} {
		room := &Room{silentSince: time.Now().Add(-time.Hour), sawOurCluster: true}
		if room.observe(t.Context(), &concern.Node{Facts: reset}); !room.silentSince.IsZero() || room.sawOurCluster {
			t.Errorf("%s: silent since %v, saw its cluster: %t", name, room.silentSince, room.sawOurCluster)
		}
	}
}

func TestNoAccountsAreMadeForControllersThatMayBeOff(t *testing.T) {
	for flag, want := range map[string]bool{"v": true, "controllers": false, "use-service-account-credentials": false} {
		cluster := domain.Document{"controllerManager": map[string]any{"extraArgs": []any{map[string]any{"name": flag, "value": "0"}}}}
		if got := usualControllers(cluster); got != want {
			t.Errorf("with --%s: %t, want %t", flag, got, want)
		}
	}
}
