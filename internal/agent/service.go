package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"sync/atomic"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/cloudconfig"
	"kairos-kubeadm/internal/concern/delivery"
	"kairos-kubeadm/internal/concern/dns"
	"kairos-kubeadm/internal/concern/handover"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/driver/beacon"
	"kairos-kubeadm/internal/driver/kairos"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/report/console"
	"kairos-kubeadm/internal/report/fleetreport"
	"kairos-kubeadm/internal/report/metrics"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/internal/state"
)

type service struct {
	Agent
	release   string
	desk      *engine.Desk
	publisher *publish.Publisher
	exporter  *metrics.Exporter
	reporter  *fleetreport.Reporter
	remote    *remote
	screen    console.Screen
	pace      pace
	// joining says that the last look found a machine that is out to join a cluster.
	joining atomic.Bool
	// said is what that look found to tell other machines.
	said atomic.Pointer[statement]
	// files is the stamp of the cloud-configs before that look.
	files string
	// deliveries is that of the stick and the update files, and "" on a node that takes none.
	deliveries string
	// stopLoop ends the loop's present run, and with it the action under way.
	stopLoop atomic.Pointer[context.CancelFunc]
}

type statement struct {
	keys beacon.Keys
	word beacon.Word
}

// Serve keeps the node converged, and answers commands, until ctx ends. release is this program's version.
func (a Agent) Serve(ctx context.Context, release string) error {
	unlock, err := a.Machine.Disk.AwaitLock(ctx, paths.ServiceLock)
	if err != nil {
		return fmt.Errorf("another run of the service may be at work: %w", err)
	}
	defer unlock()
	// It only saves time, and the loop reports a missing kubeadm.
	_ = kubeadm.NoteVersion(ctx, a.Machine)
	if err := cloudconfig.NoteBoot(a.Machine.Disk); err != nil {
		a.Log.WithError(err).Warn("A change outside `cluster:` will go unnoticed.")
	}
	s := &service{Agent: a, release: release, desk: a.openDesk(), publisher: publish.New(a.asKubelet, a.Machine.Disk.BootID(), a.Log), exporter: metrics.NewExporter(a.Machine.Disk)}
	s.remote, s.reporter = newRemote(ctx, s), fleetreport.New(a.onDisk, a.Log)
	if listener, err := a.Machine.Network.Listen(ctx, paths.Socket); err != nil {
		// The node matters more than its commands.
		a.Log.WithError(err).Error("Commands cannot reach the service.")
	} else {
		go api.Serve(ctx, listener, func(request api.Request) api.Session { return s.submit(ctx, request) })
	}
	go dns.FreeEarlyConnections(ctx, a.Machine, a.Desired)
	go s.publisher.Run(ctx)
	go s.publisher.Announce(ctx, s.joining.Load, a.asJoiner)
	go s.exporter.Run(ctx)
	go s.reporter.Run(ctx)
	go s.answerNeighbours(ctx)
	defer concern.InBackground(ctx, s.keepScreen)()
	for ctx.Err() == nil {
		s.runLoop(ctx)
	}
	return nil
}

func (s *service) answerNeighbours(ctx context.Context) {
	hushes := handover.NewHushes()
	go hushes.Run(ctx, s.Machine, s.Log)
	if err := s.Machine.Network.Hear(ctx, beacon.Port, func(question []byte) []byte {
		if said := s.said.Load(); said != nil {
			hushes.Hear(question, said.keys, said.word.API)
			return beacon.Answer(question, said.keys, said.word)
		}
		return nil
	}); err != nil {
		s.Log.WithError(err).Warn("Other machines cannot ask this one who and where it is.")
	}
}

// runLoop starts with no memory, since a reset or a restore makes another node of this one.
func (s *service) runLoop(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.stopLoop.Store(&stop)
	h := s.newHouse(beside{nodeAPI: s.remote.listen, reports: s.reporter.Problem, metrics: func(settings domain.Metrics) error {
		defer s.exporter.Configure(settings)
		return s.exporter.Problem()
	}})
	loop := engine.Loop{
		Survey:     func(ctx context.Context, progress func(string)) *engine.Plan { return s.survey(ctx, h, progress) },
		ConfigRead: func() time.Time { return concern.ConfigRead(s.Machine.Disk) },
		Stirred:    s.stirred,
		Report:     s.report, Desk: s.desk, Log: s.Log,
		// The machines are small, and the runtime would keep a pass's memory for minutes.
		BeforeRest: FreeMemory,
	}
	loop.Run(ctx)
}

func (s *service) stirred() bool {
	return kairos.Stamp(s.Machine.Disk) != s.files || s.deliveries != "" && delivery.Stamp(s.Machine.Disk) != s.deliveries
}

// FreeMemory is called before a long pause. A simulation of many nodes does without it.
var FreeMemory = debug.FreeOSMemory

func (s *service) survey(ctx context.Context, h house, progress func(string)) *engine.Plan {
	s.files = kairos.Stamp(s.Machine.Disk)
	n := s.look(ctx, h.memory, s.Desired())
	n.Desk, n.Progress = s.desk, progress
	if s.deliveries = ""; n.Config.Update != nil {
		s.deliveries = delivery.Stamp(s.Machine.Disk)
	}
	s.said.Store(&statement{n.Keys(), n.Word()})
	p := h.survey(ctx, n)
	s.screen.Configure(n.Config)
	s.joining.Store(p.Holds(concern.NotReset) && membership.Joining(n))
	if node := n.Cluster.Node; node != nil {
		s.publisher.Saw(maps.Collect(maps.All(node.Annotations)))
	}
	if n.Joined() {
		rest := s.pace.rest(ctx, n, p.Status.Conditions)
		// A room may have asked for less.
		rest = min(rest, cmp.Or(p.Rest, rest))
		p.Rest = rest + s.Machine.Jitter(rest/6)
	}
	return p
}

func (s *service) submit(ctx context.Context, request api.Request) api.Session {
	command, unknown := s.newHouse(nothingBeside).command(request.Command)
	admission := engine.Admission{Action: command.Action, Check: func(ctx context.Context, r *engine.Request) error {
		if unknown != nil {
			return unknown
		}
		n := s.glance(ctx)
		if n.SpeakTo(r); r.Subject == paths.Upload {
			// The check unpacks it.
			defer func() { _ = n.Disk.Remove(paths.Upload) }()
		}
		err := command.Refusal(n, r.Request)
		if err == nil && command.Check != nil {
			err = command.Check(ctx, n, r)
		}
		if status := s.Status(); err == nil && command.Run != nil && !command.Interrupts && status.Kind == api.KindAct {
			r.Say("The service first finishes this: %s", status.Message)
		}
		return err
	}}
	if command.Interrupts {
		admission.Interrupt = func() {
			if stop := s.stopLoop.Load(); stop != nil {
				(*stop)()
			}
		}
	}
	return s.desk.Submit(ctx, request, admission)
}

// report stores a status for the `status` command, and passes it on without waiting.
func (s *service) report(status api.Status) error {
	s.publisher.Offer(status)
	s.screen.Offer(status)
	s.reporter.Offer(status)
	s.exporter.Offer(metrics.Text(status, s.release))
	return statusNote(s.Machine.Disk).Write(status.Redacted())
}

// asKubelet uses the node's own credentials, on a control plane too.
func (a Agent) asKubelet() (publish.Cluster, error) {
	// Before that, a Node of this name may be another machine's.
	if !a.IsMember() {
		return nil, publish.ErrNoCluster
	}
	client, err := kube.FromKubeconfig(a.Machine, paths.KubeletKubeconfig)
	if err != nil {
		return nil, err
	}
	// A control plane's kubelet talks to its own API server, and the news that matters most is that this is down.
	stored, _ := state.File.Load(a.Machine.Disk)
	for _, peer := range stored.FormerPeers {
		client.Also(peer)
	}
	return client, nil
}

func (a Agent) asJoiner(ctx context.Context) (publish.Cluster, error) {
	return membership.JoinerClient(ctx, a.glance(ctx))
}
