package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/utils/retry"
)

func TestText(t *testing.T) {
	blocked := *api.Blocked("ChangeRefused", "No.")
	got := string(Text(api.Status{
		Decision: blocked, Concerns: []api.Decision{*api.Wait("LockHeld", "Wait."), blocked, blocked}, Since: time.Unix(100, 0),
		Node: "cp\"1\\\n", Role: domain.RoleInit, KubernetesVersion: domain.Version{Major: 1, Minor: 34, Patch: 3},
		Conditions: api.Conditions{{Name: api.Etcd, Health: api.Degraded}}, Revisions: api.Revisions{Settings: "a-b", File: "c"},
		Etcd:       &api.EtcdSummary{Members: []api.EtcdMember{{Serves: true}, {}, {Learner: true}}, Tolerates: -1},
		NextExpiry: &api.Certificate{Name: "apiserver", Expires: time.Unix(300, 0)},
		Repairs: &api.Repairs{
			Counts: map[api.Reason]int{"RejoinEtcd": 2, "RebuildEtcd": 1},
			Latest: []api.Repaired{{Reason: "RejoinEtcd"}, {Reason: "RebuildEtcd", At: time.Unix(200, 0), Lost: "an hour"}},
		},
		Backup: &api.BackupSummary{Scheduled: true, Error: "disk full", Uploaded: new(false)},
		Hub:    &api.HubSummary{TokenExpires: time.Unix(400, 0)},
	}, "v1.0.0"))
	if want, err := os.ReadFile("testdata/blocked.prom"); err != nil || got != string(want) {
		t.Errorf("got (%v)\n%s", err, got)
	}
	if got := string(Text(api.Status{Decision: api.Headline(nil)}, "")); strings.Contains(got, "backup") || strings.Contains(got, "concern") {
		t.Errorf("a converged worker has\n%s", got)
	}
}

func TestTheSampleAlertsNameMetricsThatExist(t *testing.T) {
	alerts, errAlerts := os.ReadFile("../../../examples/monitoring/alerts.yaml")
	page, errPage := os.ReadFile("testdata/blocked.prom")
	names := regexp.MustCompile(`kairos_kubeadm_\w+`).FindAllString(string(alerts), -1)
	if errAlerts != nil || errPage != nil || len(names) == 0 {
		t.Fatal(errAlerts, errPage, names)
	}
	for _, name := range names {
		if !strings.Contains(string(page), "# TYPE "+name+" ") {
			t.Errorf("there is no metric %s", name)
		}
	}
}

func TestTextfile(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		e, path := NewExporter(linux.Disk), filepath.Join(dir, "new", "a.prom")
		go e.Run(t.Context())
		keep := func(path, text string) os.FileInfo {
			t.Helper()
			e.Configure(domain.Metrics{Textfile: path})
			e.Offer([]byte(text))
			synctest.Wait()
			if got, err := os.ReadFile(path); string(got) != text || e.Problem() != nil {
				t.Fatalf("got %q, %v, %v", got, err, e.Problem())
			}
			info, _ := os.Stat(path)
			return info
		}
		first := keep(path, "a 1\n")
		if again := keep(path, "a 1\n"); !os.SameFile(first, again) || first.Mode().Perm() != 0o644 {
			t.Errorf("it was written again, or has the mode %v", first.Mode())
		}
		keep(path, "a 2\n")
		_ = os.Remove(path)
		keep(path, "a 2\n")
		moved := filepath.Join(dir, "b.prom")
		keep(moved, "a 2\n")
		if _, err := os.Stat(path); err == nil {
			t.Error("the file at the old path is left")
		}

		e.Configure(domain.Metrics{Textfile: filepath.Dir(path)})
		synctest.Wait()
		if problem := fmt.Sprint(e.Problem()); !strings.Contains(problem, "metrics.textfile") || strings.Contains(problem, ".tmp") {
			t.Errorf("with a directory in the way: %s", problem)
		}
		keep(moved, "a 3\n")
	})
}

func TestAddress(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	settings, e := domain.Metrics{Address: taken.Addr().String()}, NewExporter(linux.Disk)
	go e.Run(t.Context())
	e.Offer([]byte("a 1\n"))
	get := func(path string) string {
		response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + taken.Addr().String() + path)
		if err != nil {
			return "closed"
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprintf("%d %s", response.StatusCode, body)
	}
	until := func(what string, holds func() bool) {
		t.Helper()
		if err := retry.Until(t.Context(), time.Minute, time.Millisecond, func(context.Context) error {
			if e.Configure(settings); !holds() {
				return errors.New(what)
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	until("the taken port is reported", func() bool { return strings.Contains(fmt.Sprint(e.Problem()), "metrics.address") })
	_ = taken.Close()
	until("the freed port serves", func() bool { return e.Problem() == nil && get("/metrics") == "200 a 1\n" })
	if got := get("/"); !strings.HasPrefix(got, "404") {
		t.Errorf("another path gives %s", got)
	}
	settings = domain.Metrics{}
	until("the port is given up", func() bool { return get("/metrics") == "closed" })
}
