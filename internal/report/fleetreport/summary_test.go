package fleetreport

import (
	"fmt"
	"testing"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/report/publish"
)

func TestASiteIsAsItsWorstMachine(t *testing.T) {
	day := func(number int) time.Time { return time.Date(2030, 1, number, 0, 0, 0, 0, time.UTC) }
	row := func(name string, kind api.Kind, version string, backup, expiry time.Time) publish.Row {
		return publish.Row{
			Node: name, ControlPlane: name != "till", Decision: api.Decision{Kind: kind, Message: "It is " + string(kind) + "."},
			KubernetesVersion: version, LastBackup: backup, CertificateExpiry: expiry,
		}
	}
	r := summarize(converged, publish.Overview{Health: api.Degraded, Nodes: []publish.Row{
		row("cp1", api.KindWait, "v1.34.3", day(2), day(20)),
		row("cp2", api.KindBlocked, "v1.33.4", day(3), time.Time{}),
		// What a worker says of backups does not count.
		row("till", "Splendid", "v1.34.3", day(9), day(15)),
	}})
	const want = "Blocked degraded cp2: It is Blocked. [v1.33.4 v1.34.3] 3 15\n"
	if got := fmt.Sprintln(r.State, r.Health, r.Problem, r.Kubernetes, r.LastBackup.Day(), r.CertificateExpiry.Day()); got != want {
		t.Errorf("got %s", got)
	}
}
