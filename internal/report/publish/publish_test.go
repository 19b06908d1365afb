package publish

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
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
	annotations   map[string]string
	events        []string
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

func (c *cluster) NodeEvent(_ context.Context, _ corev1.Node, kind, reason, message string) error {
	c.events = append(c.events, kind+" "+reason+" "+message)
	return nil
}

func (*cluster) Close() {}

func (c *cluster) publisher(t *testing.T) *Publisher {
	p := New(func() (Cluster, error) { return c, nil }, logging.New(io.Discard))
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
		p := New(func() (Cluster, error) { <-t.Context().Done(); return nil, ErrNoCluster }, logging.New(io.Discard))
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

func TestOverview(t *testing.T) {
	day := time.Date(2027, 3, 2, 8, 14, 0, 0, time.UTC)
	row := func(name string, ready corev1.ConditionStatus, s api.Status) Row {
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: changes(s, nil)}}
		if s.Backup != nil {
			node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
		}
		node.Status.NodeInfo.KubeletVersion = "v1.34.3"
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
		return RowOf(node)
	}
	overview := Overview{Nodes: []Row{
		row("cp1", corev1.ConditionTrue, api.Status{Decision: api.Headline(nil), NextExpiry: &api.Certificate{Expires: day.AddDate(1, 0, 0)}, Backup: &api.BackupSummary{Created: day}}),
		row("dead", corev1.ConditionUnknown, api.Status{Decision: api.Headline(nil)}),
		row("old", corev1.ConditionTrue, api.Status{}),
		row("typo", corev1.ConditionFalse, api.Status{Decision: *api.Blocked("ConfigInvalid", "Line\n4\x1b.")}),
	}}
	const want = `NODE  ROLE          READY  VERSION  STATE      REASON         NEXT EXPIRY  LAST BACKUP (UTC)
cp1   controlplane  yes    v1.34.3  Converged  -              2028-03-02   2027-03-02 08:14
dead  worker        no     v1.34.3  Unknown    NodeSilent     -            -
old   worker        yes    v1.34.3  Unknown    NotReported    -            -
typo  worker        no     v1.34.3  Blocked    ConfigInvalid  -            -

dead: The cluster no longer hears from it. Check its power and network, then ` + "`status`" + ` on it.
old: It has reported no state. It may run another provider; if not, see ` + "`status`" + ` on it.
typo: Line 4 .
`
	if got := overview.Text(); got != want {
		t.Errorf("got\n%s", got)
	}
	first := func(n int) Overview { return Overview{Nodes: overview.Nodes[:n]} }
	if first(0).Converged() || !first(1).Converged() || first(2).Converged() || first(3).Blocked() || !overview.Blocked() {
		t.Error("the verdict on the whole cluster is wrong")
	}
}
