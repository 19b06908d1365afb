// Package upgrade takes a node to its image's Kubernetes: the API servers first, then the kubelets, then the add-ons.
package upgrade

import (
	"context"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	UpgradeControlPlane api.Reason = "UpgradeControlPlane"
	UpgradeKubelet      api.Reason = "UpgradeKubelet"
	UpgradeAddons       api.Reason = "UpgradeAddons"
	PublishVersion      api.Reason = "PublishVersion"
	RepairFiles         api.Reason = "RepairFiles"
	ProveKubelet        api.Reason = "ProveKubelet"
	AbandonUpgrade      api.Reason = "AbandonUpgrade"
	Uncordon            api.Reason = "Uncordon"
	ReleaseOldLock      api.Reason = "ReleaseOldLock"
)

// Waits.
const (
	AddonsWaitForNodes api.Reason = "AddonsWaitForNodes"
)

// Blocks.
const (
	UpgradeRefused api.Reason = "UpgradeRefused"
	SkippedMinor   api.Reason = "SkippedMinor"
	Downgrade      api.Reason = "Downgrade"
)

// Room has what other rooms do for this one.
type Room struct {
	StartRuntime     concern.Work
	PrepareAPIServer func(context.Context, *concern.Node, *kube.Client, domain.Document) error
	CheckEtcdStep    func(context.Context, *concern.Node, concern.Admin, domain.Version, api.Reason) error
	Snapshot         func(ctx context.Context, n *concern.Node, admin concern.Admin, before string) error
	TakeTurn         func(context.Context, *concern.Node, api.Purpose) error
	AwaitedTurn      func(context.Context, *concern.Node) *api.Decision
	KeepEtcdVersion  func(ctx context.Context, n *concern.Node, limit time.Duration) error
	ReplacePods      func(context.Context, *concern.Node, render.Documents, map[part.Name]staticpod.Pod, []part.Name) error
	StepAside        concern.Handover
	RollBack         func(ctx context.Context, n *concern.Node, files []string) error

	// failed says that this control plane's upgrade has failed, and handedOver that it has stopped its pods for the new kubelet.
	failed, handedOver bool
	// keptOut are the static pods whose etcd has kept the API server out, at keptOutAt.
	keptOut   map[part.Name]staticpod.Pod
	keptOutAt time.Time
}

type facts struct {
	*concern.Node `json:"-"`
	room          *Room
	// RunsNoPod says that none of the static pods runs at all. It is looked for only while a change is unfinished.
	RunsNoPod bool `json:",omitempty"`
	// HoldsOldLock says that the old provider's upgrade lock names this node.
	HoldsOldLock bool `json:",omitempty"`
	// NodesBehind are the Ready nodes with an older kubelet. It is read only while the add-ons are behind.
	NodesBehind []string `json:",omitempty"`
	// AwaitedTurn is the wait of a worker that has asked for its turn to be drained.
	AwaitedTurn *api.Decision `json:",omitempty"`
}

func (r *Room) facts(_ context.Context, n *concern.Node) *facts { return &facts{Node: n, room: r} }

// Interrupted deals with what a power cut left. It needs no Lease: the API server may be what is broken.
func (r *Room) Interrupted() concern.Rule {
	return concern.Of[*facts]{
		Name: "interrupted upgrade", Needs: concern.NoTrial, Gives: concern.FilesWhole,
		Observe: r.observeDamage, Decide: (*facts).interrupted,
		Actions: engine.Actions[*facts]{
			RepairFiles:  (*facts).repairFiles,
			ProveKubelet: (*facts).proveKubelet,
		},
	}
}

// Skew blocks the moves that kubeadm cannot make. It needs no cluster, so it shows at once.
func (r *Room) Skew() concern.Rule {
	return concern.Of[*facts]{Name: "version skew", Needs: concern.KubeletStarted, Gives: concern.Upgradable, Observe: r.facts, Decide: (*facts).skew}
}

// Publish tells the nodes how far their kubelets may go.
func (r *Room) Publish() concern.Rule {
	return concern.Of[*facts]{
		Name: "published version", Needs: concern.Healthy,
		Observe: r.facts, Decide: (*facts).publish, Actions: engine.Actions[*facts]{PublishVersion: (*facts).publishVersion},
	}
}

// Concern is the upgrade itself.
func (r *Room) Concern() concern.Rule {
	return concern.Of[*facts]{
		Name: "upgrade", Needs: concern.KeysSettled, Gives: concern.VersionSettled,
		Observe: r.observe, Decide: (*facts).decide,
		Actions: engine.Actions[*facts]{
			UpgradeControlPlane: (*facts).upgradeControlPlane,
			UpgradeKubelet:      (*facts).upgradeKubelet,
			UpgradeAddons:       (*facts).upgradeAddons,
			AbandonUpgrade:      (*facts).abandonUpgrade,
			Uncordon:            (*facts).uncordon,
			ReleaseOldLock:      (*facts).releaseOldLock,
		},
	}
}

func (r *Room) observe(ctx context.Context, n *concern.Node) *facts {
	found := r.facts(ctx, n)
	if NeedsTurn(n) {
		found.AwaitedTurn = r.AwaitedTurn(ctx, n)
	}
	n.Ask(func(client *kube.Client) error {
		holder, err := client.OldLockHolder(ctx)
		found.HoldsOldLock = holder != "" && strings.EqualFold(holder, n.Hostname)
		if record := n.Cluster.Record; err == nil && record.Addons.Before(record.OldestAPIServer) {
			found.NodesBehind, err = client.NodesBehind(ctx, record.OldestAPIServer)
		}
		return err
	})
	return found
}

func (r *Room) observeDamage(ctx context.Context, n *concern.Node) *facts {
	found := r.facts(ctx, n)
	if n.Recorded() && n.IsControlPlane() && n.State.Change != nil {
		found.RunsNoPod = found.runsNoPod(ctx)
		n.Found.Torn = append(n.Found.Torn, found.failedManifests(ctx)...)
	}
	return found
}

// failedManifests are those that would have been rolled back, had the upgrade not been cut short.
// etcd's is the last resort, and only if no API server answers, since there is no Lease for its restart.
func (n *facts) failedManifests(ctx context.Context) []string {
	if n.Cluster.ControlPlaneError == "" {
		return nil
	}
	// Only the first that is unwell, since the later ones need it.
	first := slices.IndexFunc(part.StaticPods, func(component part.Name) bool {
		return (component != part.Etcd || n.OwnEtcdURL() != "") && n.CheckStaticPod(ctx, component) != nil
	})
	if first < 0 {
		return nil
	}
	component, noAPI := part.StaticPods[first], n.Cluster.APIError != ""
	switch run, _ := n.Container(ctx, component); {
	case !run.Exited || run.Attempt <= 2*concern.CrashesAllowed:
	case slices.Contains(n.Files().ChangedPods(), component) && (component != part.Etcd || noAPI):
		return []string{staticpod.Path(paths.Manifests, component)}
	case component == part.APIServer && noAPI && n.etcdKeepsOut(ctx):
		return []string{staticpod.Path(paths.Manifests, part.Etcd)}
	}
	return nil
}
