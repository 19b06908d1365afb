package agent

import (
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
)

func TestAWorkerLooksSoonerOnlyWhileItsTroubleIsNew(t *testing.T) {
	worker := &concern.Node{Facts: concern.Facts{Config: domain.ClusterContext{Role: domain.RoleWorker}}}
	for name, c := range map[string]struct {
		health api.Health
		age    time.Duration
		want   time.Duration
	}{
		"new":                      {api.Degraded, time.Minute, 15 * time.Second},
		"lasting":                  {api.Degraded, time.Hour, time.Minute},
		"before a leap backwards":  {api.Degraded, -time.Hour, time.Minute},
		"something is not checked": {api.Unknown, time.Minute, time.Minute},
	} {
		conditions := api.Conditions{{Name: api.DNS, Health: c.health, Since: time.Now().Add(-c.age)}}
		if got := new(pace).rest(t.Context(), worker, conditions); got != c.want {
			t.Errorf("%s: it rests for %s, want %s", name, got, c.want)
		}
	}
}
