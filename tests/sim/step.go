package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// healthLimit is how long kubeadm and the actions wait for a component.
const healthLimit = 4 * time.Minute

var errUnreachable = errors.New("no API server answers")

// step is one action. Once err is set, its further effects are skipped, which stands for returning the error.
type step struct {
	*service
	facts  plan.Facts
	plan   plan.Plan
	config domain.ClusterContext
	reason api.Reason
	err    error
	// joining is the cluster whose keys a joining node has downloaded.
	joining *cluster
	// watching says that init's watchForService runs.
	watching bool

	// faultsBefore and disturbing are for the checks: the world's faults when
	// the action began, and whether it has restarted a component or changed etcd's members.
	faultsBefore int
	disturbing   bool
}

var actions = map[api.Reason]func(*step){
	plan.Init:                (*step).init,
	plan.ResumeInit:          (*step).resumeInit,
	plan.JoinControlPlane:    (*step).join,
	plan.JoinWorker:          (*step).join,
	plan.ResumeJoin:          (*step).join,
	plan.SetAsideUnfinished:  (*step).setAsideUnfinished,
	plan.RetireFormerSelf:    (*step).retireFormerSelf,
	plan.FinishRestore:       (*step).finishRestore,
	plan.FinishReset:         (*step).finishReset,
	plan.Adopt:               (*step).adopt,
	plan.StartKubelet:        (*step).startKubelet,
	plan.KeepKubelet:         (*step).keepKubelet,
	plan.WriteMarkers:        (*step).writeMarkers,
	plan.PublishJoinSecrets:  (*step).publishJoinSecrets,
	plan.PublishVersion:      (*step).publishVersion,
	plan.RepairFiles:         (*step).repairFiles,
	plan.UpgradeControlPlane: (*step).upgradeControlPlane,
	plan.UpgradeKubelet:      (*step).upgradeKubelet,
	plan.ProveKubelet:        (*step).proveKubelet,
	plan.UpgradeAddons:       (*step).upgradeAddons,
	plan.AbandonUpgrade:      (*step).abandonUpgrade,
	plan.Uncordon:            (*step).uncordon,
	plan.Reconfigure:         (*step).reconfigure,
	plan.RecordSettings:      (*step).recordSettings,
	plan.RollBack:            (*step).rollBackInterrupted,
	plan.RenewCertificates:   (*step).renewCertificates,
	plan.BootstrapKubelet:    (*step).bootstrapKubelet,
	plan.DropBootstrapToken:  (*step).dropBootstrapToken,
}

// Act carries out one of the planner's actions.
func (n *service) Act(_ context.Context, reason api.Reason, p plan.Plan, facts plan.Facts, _ func(string)) error {
	action, known := actions[reason]
	if !known {
		n.world.violate(modelled, "the planner wants %s on %s", reason, n.name)
		return errors.ErrUnsupported
	}
	s := &step{service: n, facts: facts, plan: p, reason: reason, faultsBefore: n.world.faults}
	if p.Config != nil {
		s.config = *p.Config
	}
	n.acting = s
	action(s)
	n.acting = nil
	if _, postponed := errors.AsType[*api.Decision](s.err); s.err != nil && !postponed {
		n.world.log(n.name, string(reason)+" fails: "+s.err.Error())
	}
	return s.err
}

func (s *step) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// takeError returns the error so far, and lets the action go on.
func (s *step) takeError() (err error) {
	err, s.err = s.err, nil
	return err
}

// do has one effect, with a crash point on each side. Other machines run while it takes its time.
func (s *step) do(name string, effect func()) {
	if s.err != nil {
		return
	}
	s.process.sleep(20*time.Millisecond + s.world.upTo(200*time.Millisecond))
	name = string(s.reason) + ": " + name
	if s.crashPoint("before ", name); s.err != nil {
		return
	}
	before := s.noteBefore()
	effect()
	if s.kubeletRuns() {
		// At once, so that a restart is charged to the effect that caused it.
		s.syncPods()
	}
	if s.err == nil {
		s.world.log(s.name, name)
	}
	s.checkEffect(name, before)
	s.crashPoint("after ", name)
}

func (s *step) crashPoint(side, effect string) {
	if s.world.atPoint != nil {
		s.world.atPoint(s.machine, side+effect)
	}
	if s.process.dead {
		panic(killed{})
	}
}

// api is the cluster as the node's best credentials reach it, or nil.
func (s *step) api() *cluster {
	switch {
	case s.fails(networkProbes):
		return nil
	case s.joining != nil && s.endpoint() == s.joining:
		return s.joining
	case s.joining != nil:
		return nil
	case s.disk.has(adminConf):
		return s.apiFor(adminConf)
	}
	return s.apiFor(kubeletCert)
}

// read is one request. It returns nil if the action has failed.
func (s *step) read() *cluster {
	if s.err != nil {
		return nil
	}
	c := s.api()
	if c == nil {
		s.fail(errUnreachable)
	}
	return c
}

// call is an effect on the cluster.
func (s *step) call(name string, effect func(*cluster)) {
	s.do(name, func() {
		if c := s.read(); c != nil {
			effect(c)
		}
	})
}

// insist is a call that is retried, as kubeadm's are.
func (s *step) insist(name string, effect func(*cluster)) {
	s.await("the API", time.Minute, func() bool { return s.api() != nil })
	s.call(name, effect)
}

func (s *step) await(what string, limit time.Duration, done func() bool) {
	for end := s.world.now.Add(limit); s.err == nil && !done(); s.process.sleep(time.Second) {
		if !s.world.now.Before(end) {
			s.fail(fmt.Errorf("waited in vain for %s", what))
		}
	}
}

func (s *step) remember(what string, change func(*state.State)) {
	s.do("record "+what, func() { s.disk.updateState(change) })
}

// write is kubeadm's, so not yet synced.
func (s *step) write(name fileName, content file) {
	s.do("write "+name.String(), func() {
		d := &s.disk
		content.present = true
		d.files[name], d.unsynced[name] = content, unsyncedWrite{s.world.now, d.files[name]}
	})
}

func (s *step) remove(name fileName) {
	if s.disk.has(name) {
		s.do("remove "+name.String(), func() { s.disk.put(name, file{}) })
	}
}
