package publish

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/report/logging"
)

// cluster has one Node. Tests look at it only between the publisher's turns.
type cluster struct {
	annotations map[string]string
	events      []string
	// telling guards the events, which a timer alone may add to.
	telling       sync.Mutex
	reads, writes int
	down          bool
}

func (c *cluster) Node(context.Context, string) (corev1.Node, error) {
	if c.reads++; c.down {
		return corev1.Node{}, errors.New("down")
	}
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: maps.Clone(c.annotations)}}, nil
}

func (c *cluster) Annotate(_ context.Context, _ string, values map[string]string) error {
	c.writes++
	maps.Copy(c.annotations, values)
	maps.DeleteFunc(c.annotations, func(_, value string) bool { return value == "" })
	return nil
}

func (c *cluster) NodeEvent(_ context.Context, _ corev1.Node, event corev1.Event) error {
	c.telling.Lock()
	defer c.telling.Unlock()
	c.events = append(c.events, event.Type+" "+event.Reason+" "+event.Message)
	return nil
}

func (c *cluster) told() []string {
	synctest.Wait()
	c.telling.Lock()
	defer c.telling.Unlock()
	return slices.Clone(c.events)
}

func (*cluster) Close() {}

func (c *cluster) publisher(t *testing.T) *Publisher {
	p := New(func() (Cluster, error) { return c, nil }, "a-boot", logging.New(io.Discard))
	go p.Run(t.Context())
	return p
}

// passes is an hour of a control plane's looks at its Node.
func (c *cluster) passes(p *Publisher) {
	for range 240 {
		time.Sleep(15 * time.Second)
		synctest.Wait()
		p.Saw(maps.Clone(c.annotations))
	}
	synctest.Wait()
}

func now(decision api.Decision) api.Status {
	return api.Status{Decision: decision, Since: time.Now(), Node: "cp1"}
}

func TestOnlyChangesAreWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{annotations: map[string]string{}}
		p := c.publisher(t)
		expect := func(after string, reads, writes, events int) {
			t.Helper()
			if c.passes(p); c.reads != reads || c.writes != writes || len(c.events) != events {
				t.Fatalf("after %s: %d reads, %d writes, events %q", after, c.reads, c.writes, c.events)
			}
		}
		expect("no status", 0, 0, 0)
		p.Offer(now(*api.Act("KeepKubelet", "Short.")))
		converged := now(api.Headline(nil))
		p.Offer(converged)
		expect("two quick steps", 1, 1, 1)

		converged.Notes = []string{"Not shown."}
		p.Offer(converged)
		expect("a note", 1, 1, 1)

		converged.Backup = &api.BackupSummary{Created: time.Now()}
		p.Offer(converged)
		expect("a backup", 2, 2, 1)

		delete(c.annotations, lastBackupKey)
		expect("a lost annotation", 3, 3, 1)

		p, converged.Since = c.publisher(t), time.Now()
		p.Offer(converged)
		expect("a restart", 4, 3, 1)

		p.Offer(now(*api.Blocked("ForeignCluster", "abcdef.0123456789abcdef %s", strings.Repeat("é", 2000))))
		expect("a block", 5, 4, 2)
		if event := c.events[1]; !strings.HasPrefix(event, "Warning ForeignCluster abcdef.REDACTED") || len(c.annotations[messageKey]) > longestMessage || c.annotations[lastBackupKey] != "" {
			t.Errorf("got the event %q and %v", event, c.annotations)
		}
	})
}

func TestEachRepairIsToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{annotations: map[string]string{}}
		status := now(api.Headline(nil))
		latest := []api.Repaired{{Number: 1, Message: "First."}, {Number: 2, Message: "Second."}, {Number: 3, Message: "Third.", Lost: "an hour"}}
		// Each by a service that has just started.
		for _, count := range []int{2, 2, 3} {
			status.Repairs = &api.Repairs{Counts: map[api.Reason]int{"Mend": count}, Latest: latest[:count]}
			p := c.publisher(t)
			p.Offer(status)
			c.passes(p)
		}
		told := slices.DeleteFunc(c.told(), func(event string) bool { return !strings.HasPrefix(event, "Warning Repaired ") })
		if len(told) != 3 || !strings.HasSuffix(told[2], "Third. Lost: an hour.") {
			t.Errorf("got %q", told)
		}
	})
}

func TestARefusedWriteBacksOffAndIsMadeLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{annotations: map[string]string{}, down: true}
		p := c.publisher(t)
		failed := now(*api.Wait("UpgradeKubelet", "That failed."))
		failed.LastError = "disk full"
		p.Offer(failed)
		if c.passes(p); c.reads > 15 {
			t.Errorf("%d attempts in an hour", c.reads)
		}
		c.down = false
		if c.passes(p); !slices.Equal(c.events, []string{"Warning UpgradeKubelet That failed. Last error: disk full"}) {
			t.Errorf("got %q", c.events)
		}
	})
}

func TestAHangingClusterHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(func() (Cluster, error) { <-t.Context().Done(); return nil, ErrNoCluster }, "a-boot", logging.New(io.Discard))
		go p.Run(t.Context())
		for i := range 10 {
			started := time.Now()
			p.Offer(now(*api.Act("Init", "Step %d.", i)))
			if p.Saw(nil); time.Since(started) > 0 {
				t.Fatal("the caller waited")
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestAMachineThatIsStuckInItsJoinSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, joined := &cluster{}, time.Now().Add(8*time.Minute)
		p := New(func() (Cluster, error) { return nil, ErrNoCluster }, "a-boot", logging.New(io.Discard))
		p.Offer(now(*api.Wait("RuntimeNotReady", "containerd does not answer.")))
		go p.Announce(t.Context(), func() bool { return time.Now().After(joined.Add(-8*time.Minute)) && time.Now().Before(joined) }, func(context.Context) (Cluster, error) { return c, nil })
		for _, step := range []struct {
			after  time.Duration
			events int
		}{{90 * time.Second, 0}, {time.Minute, 1}, {4 * time.Minute, 1}, {time.Minute, 2}, {time.Hour, 2}} {
			time.Sleep(step.after)
			if told := c.told(); len(told) != step.events {
				t.Fatalf("at %s: got %q, want %d", time.Now().Format(time.TimeOnly), told, step.events)
			}
		}
	})
}
