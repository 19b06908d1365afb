// Package membership gets a node into its cluster, by an init, a join or an adoption, and retires machines that are gone.
package membership

import (
	"context"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	Init               api.Reason = "Init"
	JoinControlPlane   api.Reason = "JoinControlPlane"
	JoinWorker         api.Reason = "JoinWorker"
	RetireFormerSelf   api.Reason = "RetireFormerSelf"
	ResumeInit         api.Reason = "ResumeInit"
	ResumeJoin         api.Reason = "ResumeJoin"
	SetAsideUnfinished api.Reason = "SetAsideUnfinished"
	Adopt              api.Reason = "Adopt"
	RemoveNode         api.Reason = "RemoveNode"
)

// Waits.
const (
	NetworkNotReady   api.Reason = "NetworkNotReady"
	LookingForCluster api.Reason = "LookingForCluster"
	TokenRejected     api.Reason = "TokenRejected"
	StaleNode         api.Reason = "StaleNode"
)

// Blocks.
const (
	OrphanedData      api.Reason = "OrphanedData"
	ForeignCluster    api.Reason = "ForeignCluster"
	CAMismatch        api.Reason = "CAMismatch"
	DuplicateName     api.Reason = "DuplicateName"
	PathNotPersistent api.Reason = "PathNotPersistent"
)

// Room has what other rooms do for this one, and remembers what the endpoint has done.
type Room struct {
	StartRuntime, StartVIP, ImportAll, ForgetEncryption concern.Work
	PrepareAPIServer                                    func(context.Context, *concern.Node, *kube.Client, domain.Document) error
	// ImportBesideInit starts the imports that kubeadm init need not wait for.
	ImportBesideInit func(context.Context, *concern.Node, render.Documents) (finish func() error, err error)

	// silentSince is when the endpoint began to be silent.
	silentSince time.Time
	// sawOurCluster says that it has answered, after which silence no longer counts.
	sawOurCluster bool
}

type facts struct {
	*concern.Node `json:"-"`
	room          *Room
	// Entry is set for a node that has yet to init or join.
	Entry Entry
	// Fleeting is why nothing of a cluster may be kept where this node would keep it, or nil.
	Fleeting *api.Decision
	// Census is set for an init node that founds only by quorum.
	Census Census
}

// Concern is the room's.
func (r *Room) Concern() concern.Rule {
	return concern.Of[*facts]{
		Name: "membership", Needs: concern.ClockRight, Gives: concern.IsMember,
		Observe: r.observe, Decide: (*facts).decide,
		Actions: engine.Actions[*facts]{
			Init:               (*facts).init,
			ResumeInit:         (*facts).resumeInit,
			JoinControlPlane:   (*facts).join,
			JoinWorker:         (*facts).join,
			ResumeJoin:         (*facts).join,
			RetireFormerSelf:   (*facts).retireFormerSelf,
			SetAsideUnfinished: (*facts).setAsideUnfinished,
			Adopt:              (*facts).adopt,
		},
	}
}

func (r *Room) observe(ctx context.Context, n *concern.Node) *facts {
	found, intent := &facts{Node: n, room: r}, n.State.Intent
	if n.Held || n.State.Reset != nil {
		// What the node heard before its reset says nothing of what it will find afterwards.
		r.silentSince, r.sawOurCluster = time.Time{}, false
	} else if !n.Joined() && n.Desired.Cluster != nil && (intent == nil || intent.Cluster.Role == domain.RoleInit) {
		found.observeEntry(ctx)
		found.Fleeting = found.checkLasting(concern.LayoutIn(n.Config.Kubeadm.Cluster))
		if n.Config.FoundByQuorum && n.Config.Role == domain.RoleInit && found.Entry.Door == discovery.DoorSilent {
			found.Census = found.takeCensus(ctx)
		}
	}
	return found
}
