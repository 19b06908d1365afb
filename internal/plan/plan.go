package plan

import (
	"fmt"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/machine"
)

// Plan has a decision for each concern that is not settled, in the order in which to act.
type Plan struct {
	Decisions []api.Decision
	// Notes are worth an operator's attention, but hold nothing up.
	Notes []string
	// Config is the cloud-config to act on: the node's file, or else its last good one. It may be nil.
	Config *domain.ClusterContext
	// Review is what Reconfigure and RecordSettings carry out.
	Review     settings.Review
	Renewal    Renewal
	JoinUpdate JoinUpdate
}

// A rule adds its concern's decisions. It returns false if the rules after it must wait.
type rule func(*planner) bool

// rules are in the order of need. A concern that is stuck holds up only what depends on it.
var rules = []rule{
	(*planner).metrics,
	(*planner).basics,
	(*planner).reset,
	(*planner).config,
	(*planner).host,
	(*planner).site,
	(*planner).vip,
	(*planner).runtime,
	(*planner).images,
	(*planner).address,
	(*planner).restore,
	(*planner).clock,
	(*planner).membership,
	(*planner).etcdData,
	(*planner).unfinishedChange,
	(*planner).certificates,
	(*planner).kubelet,
	(*planner).fallback,
	(*planner).skew,
	(*planner).health,
	(*planner).clusterUpkeep,
	(*planner).recordAddresses,
	(*planner).marks,
	(*planner).encryption,
	(*planner).dns,
	(*planner).addons,
	(*planner).gitops,
	(*planner).hub,
	(*planner).backup,
	(*planner).upgrade,
	(*planner).reconfigure,
}

type planner struct {
	Plan
	Facts
	desired domain.Desired
	// degraded says that the cluster can be read but this node is not fit for a new change.
	degraded bool
	// skewed says that the image is not one that this node can upgrade to.
	skewed bool
}

// Next decides what a node should do.
func Next(desired domain.Desired, facts Facts) Plan {
	p := &planner{Facts: facts, desired: desired}
	p.Notes = slices.Clone(desired.Warnings)
	for _, apply := range rules {
		if !apply(p) {
			break
		}
	}
	return p.Plan
}

// add records a decision and lets the later rules run.
func (p *planner) add(decision *api.Decision) bool {
	p.Decisions = append(p.Decisions, *decision)
	return true
}

// stop records a decision that the later rules depend on.
func (p *planner) stop(decision *api.Decision) bool { return !p.add(decision) }

func (p *planner) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *planner) controlPlane() bool { return p.Disk.ControlPlane == machine.Yes }
