package addons

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/helm"
	"kairos-kubeadm/internal/machine/linux"
)

// shop is a control plane with one chart, and its cluster's record.
type shop struct {
	t       *testing.T
	node    Node
	chart   domain.Chart
	cluster record
}

// newShop has it installed.
func newShop(t *testing.T) *shop {
	s := &shop{t: t, chart: domain.Chart{Chart: t.TempDir() + "/shop.tgz", Namespace: "shop"}, cluster: record{}}
	s.ship("one")
	s.attempt(nil)
	s.expect("applied")
	return s
}

func (s *shop) ship(content string) {
	if err := os.WriteFile(s.chart.Chart, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) look(later time.Duration) review {
	s.node.Addons, _ = Collect(linux.Disk, domain.Addons{Charts: map[string]domain.Chart{"shop": s.chart}}, "/nowhere", nil)
	s.node.Now = time.Now().Add(later)
	r := s.node.review(s.cluster)
	s.node.Seen = r.seen
	return r
}

// attempt does what is due two hours from now, with an outcome.
func (s *shop) attempt(failure error) {
	s.t.Helper()
	due := s.look(2 * time.Hour).charts
	if len(due) != 1 {
		s.t.Fatalf("%d attempts are due", len(due))
	}
	s.cluster["shop"] = s.node.beginChart(due[0], s.cluster["shop"]).after(helm.Release{Name: "shop"}, nil, failure)
}

func (s *shop) expectAfter(later time.Duration, want string) {
	s.t.Helper()
	r := s.look(later)
	var got []string
	for i, count := range []int{len(r.facts.Applied), len(r.facts.Overruled), len(r.facts.Waiting), len(r.facts.Failed), len(r.charts)} {
		if count > 0 {
			got = append(got, []string{"applied", "overruled", "waiting", "failed", "due"}[i])
		}
	}
	if strings.Join(got, " ") != want {
		s.t.Fatalf("got %q of %+v, want %q", got, r.facts, want)
	}
}

func (s *shop) expect(want string) { s.t.Helper(); s.expectAfter(0, want) }

func TestARolledBackUpgradeGetsFewAndLateTries(t *testing.T) {
	s := newShop(t)
	s.chart.Values = "page: crash"
	for range mostRollbacks {
		s.attempt(rolledBack{errors.New("not ready")})
		s.expectAfter(rollbackPause-time.Minute, "failed")
	}
	s.expectAfter(1000*time.Hour, "failed")
	s.chart.Timeout = time.Hour
	s.expect("due")
}

func TestAChartThatCannotBeHadWaitsAndThenNeedsAPerson(t *testing.T) {
	s := newShop(t)
	s.chart.Values = "page: two"
	s.attempt(errors.New("no route"))
	s.expect("waiting due")
	s.expectAfter(patience+time.Minute, "failed due")
	s.attempt(fmt.Errorf("wrapped: %w", &helm.Error{Invalid: true}))
	s.expect("failed due")
}

func TestAFailureIsNotShownWhileApplyHasItTriedAgain(t *testing.T) {
	s := newShop(t)
	s.chart.Values = "page: two"
	refused := &helm.Error{Invalid: true}
	s.attempt(refused)
	s.cluster["shop"] = s.node.beginChart(s.look(0).charts[0], s.cluster["shop"])
	s.expect("failed due")
	s.node.Afresh = true
	s.expect("due")
	// While helm goes on with other charts.
	s.attempt(refused)
	s.expect("failed due")
}

func TestAChartsFileNeverTakesTheClusterBack(t *testing.T) {
	s := newShop(t)
	s.ship("two")
	s.node.Upgrading = true
	s.expect("")
	s.node.Upgrading = false
	s.attempt(nil)
	s.expect("applied")
	s.ship("one")
	s.expect("overruled")
}

func TestAChartsValuesMayGoBack(t *testing.T) {
	s := newShop(t)
	s.chart.Values = "page: two"
	s.attempt(nil)
	s.expect("applied")
	s.chart.Values = ""
	s.expect("due")
}

func TestOnlyAChangeNeedsTheChartsFile(t *testing.T) {
	s := newShop(t)
	if err := os.Remove(s.chart.Chart); err != nil {
		t.Fatal(err)
	}
	s.expect("applied")
	s.chart.Values = "page: two"
	s.expect("failed")
}

func TestAReleaseIsNotReplacedUnasked(t *testing.T) {
	s := newShop(t)
	s.chart.Namespace = "other"
	s.expect("failed")
	s.node.Addons, _ = Collect(linux.Disk, inline("shop", objects("v1 ConfigMap a")), "/nowhere", nil)
	if r := s.node.review(s.cluster); len(r.tasks) > 0 || len(r.facts.Failed) != 1 || !strings.Contains(r.facts.Failed[0], "addons.remove") {
		t.Errorf("a manifest of its name gives %+v", r)
	}
}

func TestAnotherControlPlaneMendsWhatWasAbandoned(t *testing.T) {
	s := newShop(t)
	s.cluster["shop"] = s.node.beginChart(task{Addon: Addon{Revision: fromChart + "elsewhere:", chart: &s.chart}, news: true}, s.cluster["shop"])
	s.expect("overruled")
	s.expectAfter(2*time.Minute, "overruled due")
	s.attempt(errAbandoned)
	s.expectAfter(time.Hour, "overruled")
}
