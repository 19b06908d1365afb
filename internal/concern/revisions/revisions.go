// Package revisions says which settings a node runs and, on a control plane, whether every node has the cluster's.
package revisions

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/engine"
)

type facts struct {
	*concern.Node `json:"-"`
	// Wanted is the cluster's revision. It is "" unless the Nodes are known: Behind have another, and Silent show none.
	Wanted         api.Revision
	Behind, Silent []string
}

// Concern is the room's.
func Concern() concern.Rule {
	// landed spares a settled control plane the list of all Nodes.
	var landed api.Revision
	return concern.Of[facts]{
		Name: "revisions", Judge: facts.judge, Show: facts.show,
		Observe: func(ctx context.Context, n *concern.Node) facts {
			found := observe(ctx, n, landed)
			if landed = ""; len(found.Behind)+len(found.Silent) == 0 {
				landed = found.Wanted
			}
			return found
		},
	}
}

func observe(ctx context.Context, n *concern.Node, landed api.Revision) facts {
	client := n.Admin()
	if client == nil {
		return facts{Node: n}
	}
	found := facts{Node: n, Wanted: api.Revision(settings.RevisionOf(n.Cluster.Live.Cluster, n.Cluster.Live.Kubelet))}
	if found.Wanted == landed {
		return found
	}
	if err := client.EachNode(ctx, func(node corev1.Node) {
		switch own := api.SettingsOn(node); {
		case node.Name == n.Name():
			// Its own state says so.
		case own == "":
			found.Silent = append(found.Silent, node.Name)
		case !found.Wanted.Includes(own):
			found.Behind = append(found.Behind, node.Name)
		}
	}); err != nil {
		return facts{Node: n}
	}
	return found
}

func (n facts) show(s *api.Status) {
	if member := n.State.Member; n.InService() {
		s.Revisions.Settings = api.Revision(settings.RevisionOf(member.Applied.Cluster, member.Applied.Kubelet))
		if member.Cluster != nil {
			s.Revisions.File = api.Revision(settings.RevisionOfFile(*member.Cluster))
		}
	}
}

func (n facts) judge() []engine.Verdict {
	verdict := engine.Good(api.Settings, "Every node has the revision %s.", n.Wanted)
	switch {
	case !n.InService() || !n.IsControlPlane():
		return nil
	case n.Wanted == "":
		verdict = concern.Unreadable(api.Settings)
	case len(n.Behind) > 0:
		verdict = engine.Found(api.Settings, api.Degraded, api.SettingsPending, "The revision %s has yet to reach %s.", n.Wanted, api.Some(n.Behind)).
			Mend("That takes a few minutes, and `kairos-kubeadm status --cluster --wait` waits for it.")
	case len(n.Silent) > 0:
		verdict = engine.Found(api.Settings, api.Unknown, concern.NotChecked, "No revision is reported by %s.", api.Some(n.Silent)).
			Mend("That may have just booted, or run an older release or another provider; see `status` there.")
	}
	return []engine.Verdict{verdict}
}
