package engine

import (
	"context"
	"testing"
	"time"

	"kairos-kubeadm/internal/api"
)

func TestAFailureBlocksOnceItHasLasted(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	past := Past{}
	for _, step := range []struct {
		what            string
		minute, applied int
		reason          api.Reason
		want            api.Kind
	}{
		{"it begins", 0, -60, "Broken", api.KindWait},
		{"it lasts", 2, -60, "Broken", api.KindBlocked},
		{"apply may have cured it", 3, 2, "Broken", api.KindWait},
		{"it has not", 4, 2, "Broken", api.KindBlocked},
		{"another fault takes its place", 5, 2, "Other", api.KindWait},
		{"the clock is set back", -500, 2, "Other", api.KindWait},
		{"and goes on from there", -498, 2, "Other", api.KindBlocked},
	} {
		rule := Concern[int, int]{
			Observe: func(context.Context, int) int { return 0 },
			Judge: func(int) []Verdict {
				return []Verdict{Found(api.DNS, api.Failing, step.reason, "It fails.").Waiting("NotYet", 2*time.Minute)}
			},
		}
		past.Now, past.ConfigRead = start.Add(time.Duration(step.minute)*time.Minute), start.Add(time.Duration(step.applied)*time.Minute)
		status := Survey[int](t.Context(), 0, past, rule).Status
		if past.Conditions = status.Conditions; status.Kind != step.want || status.Health != api.Failing {
			t.Fatalf("when %s: got %+v", step.what, status)
		}
		stepped := Past{Conditions: past.Conditions, Now: past.Now.AddDate(1, 0, 0), Uptime: time.Minute}
		if got := Survey[int](t.Context(), 0, stepped, rule).Status.Kind; got != api.KindWait {
			t.Fatalf("a minute after a boot, with the clock set forward: got %s", got)
		}
	}
}
