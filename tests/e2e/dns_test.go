//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/tests/lab"
)

// dnsNodes waits until the two DNS pods serve on different nodes, and returns their names.
func (n *node) dnsNodes() (names []string) {
	n.c.t.Helper()
	n.c.wait("DNS is served by two nodes", short, func() error {
		names = nil
		for _, pod := range get[corev1.PodList](n, "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns").Items {
			if statuses := pod.Status.ContainerStatuses; pod.DeletionTimestamp == nil && len(statuses) == 1 && statuses[0].Ready {
				names = append(names, pod.Spec.NodeName)
			}
		}
		if len(names) != 2 || names[0] == names[1] {
			return fmt.Errorf("its pods are ready on %q", names)
		}
		return nil
	})
	return names
}

// TestDNS has the DNS pods spread as nodes join and after a drain, and then cuts the power of a node that has one.
func TestDNS(t *testing.T) {
	c := newCluster(t, firstNode)
	cp, worker := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current)
	const bothReady = "kubectl -n kube-system get pods -l k8s-app=kube-dns -o wide | grep -c '1/1 *Running.* cp1 ' | grep -x 2"
	c.powerOn(cp)
	c.wait("both DNS pods run on cp1", long, cp.succeeds(bothReady))
	c.powerOn(worker)
	c.settle(cp, worker)
	cp.dnsNodes()

	cp.sh("kubectl drain worker1 --ignore-daemonsets")
	c.wait("both DNS pods run on cp1", short, cp.succeeds(bothReady))
	cp.sh("kubectl uncordon worker1")
	c.equal("worker1 has a DNS pod again", slices.Contains(cp.dnsNodes(), worker.Name), true)

	// answers counts, of ten questions from ten ports, those that get an answer.
	answers := func() int {
		out, _ := cp.try("for i in $(seq 10); do busybox timeout 1 busybox nslookup -type=a kubernetes.default.svc.cluster.local 10.96.0.10 & done; wait")
		return strings.Count(out, "Address: 10.96.0.1\n") + strings.Count(out+"$", "Address: 10.96.0.1$")
	}
	allAnswered := func() error {
		if n := answers(); n != 10 {
			return fmt.Errorf("%d of 10 questions are answered", n)
		}
		return nil
	}
	c.wait("every question is answered", short, allAnswered)
	c.must(worker.PowerCut(c.ctx))
	cut := time.Now()
	c.equal("DNS answers in part while the node counts as Ready", answers()+answers()+answers() > 0, true)
	c.wait("Kubernetes sees the node gone", short, cp.succeeds("kubectl get node worker1 | grep NotReady"))
	seen := time.Since(cut)
	// Well before the five minutes after which the pod would be replaced.
	c.must(lab.Poll(c.ctx, time.Minute, 100*time.Millisecond, allAnswered))
	c.lab.Logf("the node was seen gone after %s, and every question was answered after %s", seen.Round(time.Second), time.Since(cut).Round(time.Second))
}
