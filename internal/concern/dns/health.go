package dns

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/crash"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

// Waits.
const (
	DNSNotReady api.Reason = "DNSNotReady"
)

// Blocks.
const (
	DNSFailing api.Reason = "DNSFailing"
)

// DNSSilent is the reason, beside DNSNotReady, of a degraded DNS.
const DNSSilent api.Reason = "DNSSilent"

const (
	// patience is for pods that crash while the node that they are on comes up.
	patience = 2 * time.Minute
	// startPatience is for pods that do not get ready, as while a network plugin is being installed.
	startPatience = 10 * time.Minute
	// askAgain spares a node that takes one step after another the wait for a silent server at each.
	askAgain = 10 * time.Second
)

type service struct {
	*concern.Node `json:"-"`
	// Pods is nil on a worker, which may not list them.
	Pods *pods
	// Server is where pods ask, and Answers says whether this node gets an answer there.
	Server  string
	Answers machine.Answer
}

type pods struct {
	All, Ready int
	Trouble    kube.Trouble
	// Said is the fatal line of a pod that keeps exiting. It changes with each crash, so it is left out while another pod serves.
	Said string
}

// Health says whether names are found.
func Health() concern.Rule {
	var asked engine.Tries
	return concern.Of[service]{
		Name: "dns health", Needs: concern.Healthy, Judge: service.judge,
		Observe: func(ctx context.Context, n *concern.Node) service { return observeService(ctx, n, &asked) },
	}
}

func observeService(ctx context.Context, n *concern.Node, asked *engine.Tries) service {
	found := service{Node: n}
	servers := n.Cluster.Live.Kubelet.Texts("clusterDNS")
	if n.Cluster.APIError != "" || len(servers) == 0 {
		return found
	}
	if found.Server = servers[0]; n.IsControlPlane() {
		found.Pods = observePods(ctx, n.Admin())
	}
	// Before the Service has rules, the question would leave by the default route.
	if n.Cluster.NotReady != "" || n.IsControlPlane() && (found.Pods == nil || found.Pods.Ready == 0 && found.Pods.All > 0) {
		return found
	}
	if !asked.Within(found.Server, askAgain) {
		name := "kubernetes.default.svc." + strings.TrimSuffix(cmp.Or(n.Cluster.Live.Kubelet.Text("clusterDomain"), "cluster.local"), ".") + "."
		ask := func() error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return n.Network.AskDNS(ctx, found.Server, name)
		}
		err := ask()
		if err != nil {
			// One packet may be lost.
			err = ask()
		}
		*asked = asked.Then(found.Server, err)
	}
	found.Answers = machine.Known(asked.Failures == 0)
	return found
}

func observePods(ctx context.Context, client *kube.Client) *pods {
	all, err := client.Pods(ctx, metav1.NamespaceSystem, kube.DNSPods)
	if err != nil {
		return nil
	}
	trouble, worst := kube.TroubleOf(all)
	found := &pods{All: len(all), Ready: len(slices.DeleteFunc(all, func(pod corev1.Pod) bool { return !kube.Ready(pod) })), Trouble: trouble}
	if trouble.Broken && found.Ready == 0 && trouble.Text != kube.OutOfMemory {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		// Without a log, the rest is still worth saying.
		if log, err := client.PodLog(ctx, worst, 200); err == nil {
			found.Said = crash.FatalLine(log)
		}
	}
	return found
}

func (n service) judge() []engine.Verdict {
	if !n.InService() || n.Cluster.APIError == "" && n.Server == "" || n.Cluster.Live.Cluster.Get("dns", "disabled") == true && n.Pods != nil && n.Pods.All == 0 {
		return nil
	}
	return []engine.Verdict{n.verdict()}
}

func (n service) verdict() engine.Verdict {
	const look = "See `kubectl -n kube-system describe pods -l " + kube.DNSPods + "`."
	switch p := n.Pods; {
	case n.Cluster.APIError != "" || n.IsControlPlane() && p == nil:
		return concern.Unreadable(api.DNS)
	case p != nil && p.Trouble.Broken:
		cause := p.Trouble.Text
		if p.Said != "" {
			cause += ", saying: " + p.Said
		}
		verdict := engine.Found(api.DNS, api.Degraded, DNSNotReady, "A DNS pod %s.", cause)
		if p.Ready == 0 {
			verdict = engine.Found(api.DNS, api.Failing, DNSFailing, "No name is found in the cluster: a DNS pod %s.", cause).Waiting(DNSNotReady, patience)
		}
		return verdict.Mend("Correct what that names, most often in `kubectl -n kube-system edit configmap coredns`, then run `kubectl -n kube-system rollout restart deployment coredns`.")
	case p != nil && p.Ready == 0 && p.Trouble.Text == kube.NotServing && n.Cluster.NotReady == "":
		return engine.Found(api.DNS, api.Failing, DNSFailing, "No name is found in the cluster: the DNS pods have a node, and none is ready.").
			Mend("They need kube-proxy and a working network plugin. "+look).Waiting("", startPatience)
	case p != nil && p.Ready == 0 && p.Trouble.Text != "":
		return engine.Found(api.DNS, api.Degraded, DNSNotReady, "No DNS pod is ready yet: one %s.", p.Trouble.Text).Mend("They need a Ready node that they tolerate. " + look)
	case p != nil && p.Ready == 0 && n.Answers != machine.Yes:
		return engine.Found(api.DNS, api.Degraded, DNSNotReady, "The cluster has no DNS pod.").Mend("See `kubectl -n kube-system describe deployment coredns`.")
	case n.Answers == machine.Unknown:
		return engine.Found(api.DNS, api.Unknown, concern.NotChecked, "It is not asked while this Node is not Ready.").Mend("See the condition kubelet.")
	case n.Answers == machine.No:
		return engine.Found(api.DNS, api.Degraded, DNSSilent, "The cluster's DNS at %s does not answer this node.", n.Server).
			Mend("If its pods are ready, check kube-proxy, the network plugin and the firewalls between the nodes.")
	case p != nil && p.Trouble.Text != "":
		return engine.Found(api.DNS, api.Degraded, DNSNotReady, "A DNS pod %s.", p.Trouble.Text).Mend(look)
	}
	return engine.Good(api.DNS, "It answers at %s.", n.Server)
}
