package publish

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/golden"
)

// site is a cluster in which all is good, until a test changes it.
type site struct {
	*fakeapi.Server
	revision api.Revision
}

const systemMaps = "/api/v1/namespaces/kube-system/configmaps/"

func newSite() site {
	s := site{&fakeapi.Server{}, api.Revision(settings.RevisionOf(domain.Document{"clusterName": "a"}, domain.Document{"port": "b"}))}
	fakeapi.Put(s.Server, systemMaps+"kubeadm-config", `{"data": {"ClusterConfiguration": "clusterName: a"}}`)
	fakeapi.Put(s.Server, systemMaps+"kubelet-config", `{"data": {"kubelet": "port: b"}}`)
	s.heartbeat(time.Now())
	for _, name := range []string{"cp1", "cp2", "worker1"} {
		s.show(name, func(*api.Status, *corev1.Node) {})
	}
	return s
}

func (s site) heartbeat(at time.Time) {
	fakeapi.Put(s.Server, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/cp1", coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: at}}})
}

func (s site) show(name string, change func(*api.Status, *corev1.Node)) {
	status := api.Status{Decision: api.Headline(nil), Revisions: api.Revisions{Settings: s.revision, File: "f11e00"}, Conditions: api.Conditions{{Name: api.Kubelet, Health: api.Good}}}
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}}, Status: corev1.NodeStatus{
		NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.34.3", BootID: "a-boot"}, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	if strings.HasPrefix(name, "cp") {
		node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
		status.Backup = &api.BackupSummary{Created: time.Date(2027, 3, 2, 8, 14, 0, 0, time.UTC)}
		status.Conditions = append(status.Conditions, api.Condition{Name: api.Etcd, Health: api.Good, Cause: "All answer."})
	} else {
		_, kubelets, _ := strings.Cut(string(s.revision), "-")
		status.Revisions.Settings = api.Revision(kubelets)
	}
	change(&status, &node)
	maps.Copy(node.Annotations, changes(status, "a-boot", nil))
	fakeapi.Put(s.Server, "/api/v1/nodes/"+name, node)
}

func (s site) event(name, action string, age time.Duration) {
	fakeapi.Put(s.Server, "/api/v1/namespaces/default/events/"+name+action, corev1.Event{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(time.Now().Add(-age))}, InvolvedObject: corev1.ObjectReference{Name: name},
		Source: corev1.EventSource{Component: "kairos-kubeadm"}, Action: action, Reason: "JoinWorker", Message: "That failed.",
	})
}

func TestOverview(t *testing.T) {
	worker := func(change func(*api.Status, *corev1.Node)) func(site) {
		return func(s site) { s.show("worker1", change) }
	}
	var all strings.Builder
	for _, tt := range []struct {
		name   string
		change func(site)
		// passes, strictly and blocked are the verdicts.
		passes, strictly, blocked bool
	}{
		{"all is good", func(site) {}, true, true, false},
		{"a dead worker", worker(func(_ *api.Status, n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown }), false, false, false},
		{"a silent control plane that has said why", func(s site) {
			s.show("cp2", func(s *api.Status, n *corev1.Node) {
				s.Decision, n.Status.Conditions[0].Status = *api.Blocked("DiskFull", "Its disk is full."), corev1.ConditionUnknown
			})
		}, false, false, false},
		{"a worker that is not Ready", worker(func(_ *api.Status, n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse }), true, false, false},
		{"another provider", worker(func(s *api.Status, _ *corev1.Node) { *s = api.Status{} }), false, false, false},
		{"a fallback to a release without health", worker(func(s *api.Status, n *corev1.Node) { s.Revisions.Settings, n.Status.NodeInfo.BootID = "old", "another" }), true, false, false},
		{"text for a terminal", worker(func(s *api.Status, _ *corev1.Node) {
			s.Decision, s.Conditions = *api.Blocked("ConfigInvalid", "Line\n4\x1b."), api.Conditions{{Name: "a\x1b", Health: "fine\x1b", Cause: "b\nc"}}
		}), false, false, true},
		{"a reset worker", worker(func(_ *api.Status, n *corev1.Node) { n.Annotations[api.ResetAnnotation] = api.ResetMark(*n) }), false, false, true},
		{"changed settings", func(s site) {
			fakeapi.Put(s.Server, systemMaps+"kubeadm-config", `{"data": {"ClusterConfiguration": "clusterName: z"}}`)
		}, false, false, false},
		{"a control plane has yet to see that they have landed", func(s site) {
			s.show("cp1", func(s *api.Status, _ *corev1.Node) {
				s.Conditions = append(s.Conditions, api.Condition{Name: api.Settings, Health: api.Degraded, Reason: api.SettingsPending})
			})
		}, true, true, false},
		{"an older kube-proxy", func(s site) {
			fakeapi.Put(s.Server, "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy", `{"spec": {"template": {"metadata": {"annotations": {"kairos-kubeadm.io/configuration": "new"}}}}}`)
			fakeapi.Put(s.Server, "/api/v1/namespaces/kube-system/pods/proxy", `{"metadata": {"labels": {"k8s-app": "kube-proxy"}}, "spec": {"nodeName": "worker1"}}`)
		}, false, false, false},
		{"nothing is stored", func(s site) { s.heartbeat(time.Now().Add(-time.Minute)) }, false, false, false},
		{"nothing is stored, and a kubelet's clock is fast", func(s site) { s.heartbeat(time.Now().Add(time.Hour)) }, false, false, false},
		{"a member that cannot say that it is dead", func(s site) {
			s.show("cp1", func(s *api.Status, _ *corev1.Node) {
				s.Conditions[1] = api.Condition{Name: api.Etcd, Health: api.Degraded, Cause: "cp2 is down.", Nodes: []string{"cp2"}}
			})
		}, false, false, false},
		{"one fault that every control plane reports", func(s site) {
			for _, name := range []string{"cp1", "cp2"} {
				s.show(name, func(s *api.Status, _ *corev1.Node) {
					dns := api.Condition{Name: api.DNS, Health: api.Failing, Reason: "DNSFailing", Cause: "Its pods exit.", Remedy: "Correct it."}
					s.Decision, s.Conditions = *api.Blocked(dns.Reason, "%s", dns.Text()), append(s.Conditions, dns)
				})
			}
		}, false, false, true},
		{"failing uploads", func(s site) {
			s.show("cp2", func(s *api.Status, _ *corev1.Node) {
				s.Conditions = append(s.Conditions, api.Condition{Name: api.Backups, Health: api.Degraded, Reason: "UploadFailed", Cause: "S3 is away.", Remedy: "Check it."})
			})
		}, true, false, false},
		{"a machine that is stuck in its join", func(s site) { s.event("worker2", "JoinWaiting", time.Minute) }, false, false, false},
		{"joins that are over", func(s site) {
			s.event("worker1", "JoinWaiting", time.Minute)
			s.event("switched-off", "JoinWaiting", time.Hour)
			s.event("deleted", "JoinWaiting", 2*time.Minute)
			s.event("deleted", "", time.Minute)
			s.event("pretender", "JoinConverged", time.Minute)
		}, true, true, false},
		{"a user who may read only Nodes", func(s site) {
			s.Intercept(func(r *http.Request) int {
				return map[bool]int{false: http.StatusForbidden}[r.URL.Path == "/api/v1/nodes"]
			})
		}, false, false, false},
	} {
		s := newSite()
		tt.change(s)
		o, err := Read(t.Context(), kube.Over(s.Server, "https://api", ""), nil)
		if err != nil || o.Passes(false) != tt.passes || o.Passes(true) != tt.strictly || o.Blocked() != tt.blocked {
			t.Errorf("%s: it passes %t, strictly %t, and is blocked %t (%v)", tt.name, o.Passes(false), o.Passes(true), o.Blocked(), err)
		}
		fmt.Fprintf(&all, "== %s\n%s\n", tt.name, o.Text())
	}
	golden.Compare(t, "overview.txt", all.String())
	if (Overview{}).Passes(false) {
		t.Error("a cluster with no nodes passes")
	}
}
