package plan

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"kairos-kubeadm/internal/driver/hub"
)

func TestAttempts(t *testing.T) {
	now, away := time.Unix(1e9, 0), errors.New("away")
	failed := Attempt{}.Next("a", now, away)
	often := failed
	for range 100 {
		often = often.Next("a", now, away)
	}
	done := often.Next("a", now, nil)
	taken := fmt.Errorf("wrapped: %w", &hub.TakenError{})
	for _, tt := range []struct {
		name    string
		attempt Attempt
		after   time.Duration
		want    HubWork
	}{
		{"a failure pauses", failed, time.Second, HubWork{Error: "away", Paused: true}},
		{"briefly at first", failed, firstPause, HubWork{Error: "away"}},
		{"then longer", often, longestPause - time.Second, HubWork{Error: "away", Paused: true}},
		{"but never for ever", often, longestPause, HubWork{Error: "away"}},
		{"a clock that was set back ends the pause", often, -time.Hour, HubWork{Error: "away"}},
		{"another goal's failure does not count", often.Next("b", now, away), 0, HubWork{}},
		{"a success lasts", done, time.Minute, HubWork{Checked: true}},
		{"until the next check", done, checkInterval, HubWork{}},
		{"a taken name is told apart", done.Next("a", now, taken), 0, HubWork{Error: taken.Error(), Taken: true, Paused: true}},
	} {
		if got := tt.attempt.Work("a", now.Add(tt.after)); got != tt.want {
			t.Errorf("%s: got %+v", tt.name, got)
		}
	}
}
