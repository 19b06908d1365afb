package sim

import (
	"context"
	"io"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/reconcile"
)

var quiet = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}

// service is one run of the node service: the reconcile.Node, and what it forgets when it is killed.
type service struct {
	*machine
	process *process
	status  api.Status
	lock    lock
	// acting is the action under way, or nil.
	acting        *step
	silentSince   time.Time
	sawOurCluster bool
	// signOfLife is when a probe could last have found a cluster. Only the checks read it.
	signOfLife time.Time
}

func (m *machine) startService() {
	if !m.on || m.service != nil {
		return
	}
	s := &service{machine: m, signOfLife: m.world.now}
	loop := &reconcile.Loop{Jitter: linux.Machine.Jitter, Node: s, Log: quiet, Report: func(now api.Status) error {
		if now.Kind != api.KindAct && (now.Reason != s.status.Reason || now.Kind != s.status.Kind) {
			m.world.log(m.name, string(now.Kind)+" "+string(now.Reason)+": "+now.Message)
		}
		s.status = now
		return nil
	}}
	m.service = s
	// Loop.Run would sleep outside the world's order of events.
	s.process = m.world.spawn(func(*process) {
		for {
			s.pause(loop.Pass(context.Background()))
		}
	})
}

// command is node.withoutService: it interrupts the service, which goes on when the command has ended.
func (m *machine) command(name api.Reason, work func(*step)) {
	if !m.on || m.service != nil && m.service.acting != nil && m.service.acting.reason == name {
		return
	}
	m.stopService()
	m.service = &service{machine: m}
	s := &step{service: m.service, facts: m.files(), reason: name, faultsBefore: m.world.faults}
	s.acting = s
	s.process = m.world.spawn(func(*process) {
		work(s)
		m.service = nil
		m.startService()
	})
}

func (m *machine) stopService() {
	if m.service != nil {
		m.service.process.kill()
		m.service = nil
	}
}

// pause ends early for a new file, as the loop's does. It swaps the loop's unseeded jitter for the world's.
func (s *service) pause(pause time.Duration) {
	const settled, pass = 15 * time.Second, 20 * time.Millisecond
	if pause >= settled {
		pause = pause.Truncate(settled)
		pause += s.world.upTo(pause / 6)
	}
	read := s.configRead
	for pause += pass; pause > 0 && s.configRead.Equal(read); pause -= 5 * time.Second {
		s.process.sleep(min(pause, 5*time.Second))
	}
}

// ConfigRead is when the file was last applied.
func (s *service) ConfigRead() time.Time { return s.configRead }

func (s *service) tick() {
	if s.acting == nil {
		return
	}
	if s.acting.watching && s.serving() {
		s.acting.recordServed()
	}
	s.renewLease()
}
