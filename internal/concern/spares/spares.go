// Package spares keeps a second copy of kubeadm's files on a member, and puts one in the place of a file that is empty or torn.
package spares

import (
	"cmp"
	"context"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	KeepSpares api.Reason = "KeepSpares"
	UseSpares  api.Reason = "UseSpares"
)

// writing is how long a file may look torn because a program or a person is still writing it.
const writing = 20 * time.Second

type facts struct {
	*concern.Node `json:"-"`
	nodefiles.Spares
	// EtcdDown says that the API server may be waiting for it.
	EtcdDown bool
}

// Concerns mend first, and keep the spares up to date when more pressing work is done.
func Concerns() (mend, keep concern.Rule) {
	var last facts
	mend = concern.Of[facts]{
		Name: "torn files", Needs: concern.IsMember, Gives: concern.Mended,
		Observe: func(ctx context.Context, n *concern.Node) facts { last = observe(ctx, n); return last }, Decide: facts.decideMending,
		Actions: engine.Actions[facts]{UseSpares: facts.use},
	}
	keep = concern.Of[facts]{
		Name: "spares", Needs: concern.FilesWhole,
		Observe: func(context.Context, *concern.Node) facts { defer func() { last = facts{} }(); return last }, Decide: facts.decideKeeping,
		Actions: engine.Actions[facts]{KeepSpares: facts.keep},
	}
	return mend, keep
}

// observe leaves a change to its checkpoint.
func observe(ctx context.Context, n *concern.Node) facts {
	found := facts{Node: n}
	if !n.InService() || n.State.Change != nil {
		return found
	}
	found.Spares = n.Files().CompareSpares()
	if slices.ContainsFunc(found.Broken, func(name string) bool {
		info, err := n.Disk.Stat(name)
		age := time.Duration(0)
		if err == nil {
			age = n.Now.Sub(info.ModTime())
		}
		return age > 0 && age < min(writing, cmp.Or(n.Uptime, writing))
	}) {
		return facts{Node: n}
	}
	found.EtcdDown = len(found.Broken) > 0 && n.IsControlPlane() && n.CheckStaticPod(ctx, part.Etcd) != nil
	return found
}

func (n facts) decideMending(p *engine.Plan) {
	if len(n.Broken) > 0 {
		p.Stop(n.UnlessFutile(api.Act(UseSpares, "Replacing what is empty or torn by its spare: %s.", api.Some(n.Broken)), paths.Kubernetes))
	}
}

func (n facts) decideKeeping(p *engine.Plan) {
	if len(n.Outdated) > 0 {
		p.Add(api.Act(KeepSpares, "Keeping spares of the node's certificates, kubeconfigs and manifests."))
	}
}

func (n facts) keep(context.Context) error { return n.Files().KeepSpares(n.Outdated) }

// use leaves the kubelet stopped. It is started when its etcd is known to have data, and has then forgotten its pauses between starts.
func (n facts) use(ctx context.Context) error {
	repair := api.Repaired{Reason: UseSpares, Message: "What was empty or torn was set aside, and replaced by its spare: " + api.Some(n.Broken) + "."}
	return n.Repair(repair, func() error {
		var stuck []part.Name
		if n.EtcdDown && n.Files().Layout.EtcdDir != "" {
			// Without etcd it keeps each of the kubelet's requests waiting, and so etcd's start.
			stuck = append(stuck, part.APIServer)
		}
		if err := n.Halt(ctx, stuck...); err != nil {
			return err
		}
		return n.Files().UseSpares(n.Broken)
	})
}
