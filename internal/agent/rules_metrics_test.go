package agent

import (
	"strings"
	"testing"

	"kairos-kubeadm/domain"
)

func TestMissingMetricsAreOnlyANote(t *testing.T) {
	w := settled(domain.RoleWorker)
	w.MetricsError = "the port is taken"
	if got := w.next(); len(got.Decisions) > 0 || !strings.Contains(strings.Join(got.Notes, " "), w.MetricsError) {
		t.Errorf("got %+v", got)
	}
}
