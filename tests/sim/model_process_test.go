package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/internal/machine"
)

var errKilled = errors.New("the process was killed")

// process is one run of the product on a host: the service, a launcher or a command.
type process struct {
	*host
	pid int
	// stop is SIGTERM. After a kill, every call to the outside fails and has no effect.
	stop   context.CancelFunc
	killed chan struct{}
	dead   bool
	// unit is the one that it runs in, if any.
	unit string
	// open is what its end closes.
	open []io.Closer

	// action is the one under way, or "". faultsBefore and disturbing are for the checks: the world's faults when
	// it began, and whether it has restarted a component or changed etcd's members.
	action       string
	faultsBefore int
	disturbing   bool
	// lastAction is the latest to have begun, whose work may go on beside the loop.
	lastAction string
	// signOfLife is when a probe could last have found a cluster.
	signOfLife time.Time
}

// spawn runs a part of the product. ended, which may be nil, is called with the world locked unless it is killed.
func (h *host) spawn(unit string, run func(context.Context, *process) error, ended func(error)) *process {
	ctx, stop := context.WithCancel(context.Background())
	p := &process{host: h, pid: h.world.next(), stop: stop, killed: make(chan struct{}), unit: unit, signOfLife: time.Now()}
	h.processes = append(h.processes, p)
	h.world.running.Go(func() {
		err := p.pause(ctx, "start", 50*time.Millisecond)
		if err == nil {
			err = run(ctx, p)
		}
		p.world.locked(func() {
			if !p.dead {
				if p.kill(); ended != nil {
					ended(err)
				}
			}
		})
	})
	return p
}

func (p *process) kill() {
	if p.dead {
		return
	}
	p.dead = true
	close(p.killed)
	p.stop()
	p.processes = slices.DeleteFunc(p.processes, func(other *process) bool { return other == p })
	p.locks = slices.DeleteFunc(p.locks, func(l *lock) bool { return l.owner == p })
	maps.DeleteFunc(p.sockets, func(_ string, s *socket) bool { return s.owner == p })
	for _, file := range p.open {
		_ = file.Close()
	}
}

// machine is the host as the product sees it.
func (p *process) machine() machine.Machine {
	return machine.Machine{
		Disk: machine.Disk{Files: files{p}}, Programs: programs{p}, Network: network{p},
		Jitter: func(limit time.Duration) time.Duration {
			return time.Duration(p.world.chance(p.pid, "jitter") % uint64(limit))
		},
	}
}

// logger puts the product's words into the history, and learns from them which action is under way.
func (p *process) logger() *logrus.Logger {
	return &logrus.Logger{Out: io.Discard, Formatter: p, Level: logrus.DebugLevel, Hooks: logrus.LevelHooks{}}
}

func (p *process) Format(said *logrus.Entry) ([]byte, error) {
	p.world.locked(func() {
		if action, marked := said.Data["action"]; marked {
			p.action, p.faultsBefore, p.disturbing = fmt.Sprint(action), p.world.faults, false
			p.lastAction = cmp.Or(p.action, p.lastAction)
		} else if !p.dead {
			p.world.history = append(p.world.history, entry{time.Now(), p.name, "  \"" + said.Message + "\"", true})
		}
	})
	return nil, nil
}

func (p *process) sleep(ctx context.Context, length time.Duration) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	timer := time.NewTimer(length)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-p.killed:
		return errKilled
	}
}

// pause takes between a tenth of limit and all of it. Calls that are made at one instant must differ in kind.
func (p *process) pause(ctx context.Context, kind string, limit time.Duration) error {
	return p.sleep(ctx, limit/10+time.Duration(p.world.chance(p.pid, kind)%uint64(limit-limit/10)))
}

// now touches the world at once. It is for what no other process could notice.
func (p *process) now(do func() error) error {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	if p.dead {
		return errKilled
	}
	return do()
}

// ask is a call that takes its time.
func (p *process) ask(ctx context.Context, kind string, limit time.Duration, do func() error) error {
	if err := p.pause(ctx, kind, limit); err != nil {
		return err
	}
	var frozen time.Duration
	if p.world.locked(func() { frozen = time.Until(p.frozenUntil) }); frozen > 0 && p.unit == serviceUnit {
		// Nor does it notice that its time is up.
		_ = p.pause(context.Background(), kind, limit)
		_ = p.sleep(context.Background(), frozen)
	}
	return p.now(do)
}

// effect changes the world, with a crash point on each side. The world is locked.
func (p *process) effect(name string, do func() error) error {
	return p.effectOf(cmp.Or(p.action, p.unit), name, do)
}

func (p *process) effectOf(action, name string, do func() error) error {
	name = action + ": " + name
	if p.crashPoint("before ", name); p.dead {
		return errKilled
	}
	before := p.noteBefore()
	err := do()
	// At once, so that a restart is charged to the effect that caused it.
	if p.syncPods(); err == nil {
		p.world.log(p.name, name)
	}
	p.checkEffect(name, before)
	if p.crashPoint("after ", name); p.dead {
		return errKilled
	}
	return err
}

// change is an effect that takes its time.
func (p *process) change(ctx context.Context, name string, limit time.Duration, do func() error) error {
	kind, _, _ := strings.Cut(name, " ")
	return p.ask(ctx, kind, limit, func() error { return p.effect(name, do) })
}

func (p *process) crashPoint(side, effect string) {
	for _, strike := range []func(*host, string){p.world.atPoint, p.world.scripted} {
		if strike != nil && p.unit == serviceUnit && !p.dead {
			strike(p.host, side+effect)
		}
	}
}

// await polls as kubeadm and systemctl do.
func (p *process) await(ctx context.Context, what string, limit time.Duration, done func() bool) error {
	for end, pause := time.Now().Add(limit), 100*time.Millisecond; time.Now().Before(end); pause = min(2*pause, 2*time.Second) {
		var reached bool
		if err := p.ask(ctx, "await", pause, func() error { reached = done(); return nil }); err != nil || reached {
			return err
		}
	}
	return fmt.Errorf("waited in vain for %s", what)
}
