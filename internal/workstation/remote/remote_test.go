package remote

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/api/nodeapi"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var clusterCA = sync.OnceValue(func() pki.Pair { return must(pki.NewCA(time.Now())) })

// wires are a site on loopback, where each machine has the address NAME.site.
type wires struct {
	t        *testing.T
	roster   api.Roster
	machines map[string]*machine
	// direct are the machines that the workstation reaches. cutAfter ends each of its connections after so many bytes have come.
	direct   string
	cutAfter atomic.Int64
}

// machine has the real server and desk, in front of what a node would say.
type machine struct {
	nodeapi.Backend
	wires         *wires
	name, address string
	own           pki.Pair
	desk          atomic.Pointer[engine.Desk]
	begun         atomic.Int32
	goOn          chan struct{}
}

func newWires(t *testing.T, direct string) *wires {
	w := &wires{t: t, machines: map[string]*machine{}, direct: direct}
	for _, name := range []string{"cp1", "cp2", "till"} {
		controlPlane := name != "till"
		w.roster.Machines = append(w.roster.Machines, api.Machine{Name: name, Address: name + ".site", ControlPlane: controlPlane})
		w.start(name, name, controlPlane)
	}
	return w
}

// start puts a machine that calls itself name at another's address, if at is another.
func (w *wires) start(at, name string, controlPlane bool) {
	own := must(pki.Client(clusterCA(), "system:node:"+name, "system:nodes"))
	if controlPlane {
		own = must(pki.Client(clusterCA(), "kube-apiserver"))
		own.Cert = must(pki.Reissue(clusterCA(), own.Cert, func(c *x509.Certificate) bool { return pki.WithNames(name)(c) }))
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	m := &machine{wires: w, name: name, address: listener.Addr().String(), own: own, goOn: make(chan struct{})}
	m.reboot()
	w.machines[at] = m
	go (&nodeapi.Server{Backend: m, Log: &logrus.Logger{Out: io.Discard}}).Serve(w.t.Context(), listener)
}

func (m *machine) reboot() {
	m.desk.Store(engine.OpenDesk(store.Note[[]*engine.Request]{Disk: linux.Under(m.wires.t.TempDir()), Path: "/requests"}))
}

func (m *machine) Identity() (string, pki.Pair, []byte, error) {
	return m.name, m.own, clusterCA().Cert, nil
}
func (m *machine) Status() api.Status                         { return api.Status{Node: m.name} }
func (m *machine) Roster(context.Context) (api.Roster, error) { return m.wires.roster, nil }

func (m *machine) Dial(_ context.Context, name string) (net.Conn, error) {
	return net.Dial("tcp", m.wires.machines[name].address)
}

var backup = bytes.Repeat([]byte("0123456789"), 10000)

func (m *machine) OpenBackup(string) (io.ReadSeekCloser, error) {
	return struct {
		io.ReadSeeker
		io.Closer
	}{bytes.NewReader(backup), io.NopCloser(nil)}, nil
}

func (m *machine) Submit(request api.Request) api.Session {
	return m.desk.Load().Submit(m.wires.t.Context(), request, engine.Admission{Check: func(ctx context.Context, r *engine.Request) error {
		m.begun.Add(1)
		r.Settle()
		r.Say("begun")
		select {
		case <-m.goOn:
		case <-ctx.Done():
		}
		r.Say("ended")
		return nil
	}})
}

type cuttable struct {
	net.Conn
	left int64
}

func (c *cuttable) Read(data []byte) (int, error) {
	n, err := io.LimitReader(c.Conn, c.left).Read(data)
	c.left -= int64(n)
	return n, err
}

// site returns the connections that it has made too.
func (w *wires) site(memory string, hosts ...string) (*Site, *sync.Map) {
	credentials := must(Administrator("alice", clusterCA()))
	credentials.Hosts = hosts
	s, made := NewSite(credentials, nil, memory), new(sync.Map)
	s.dial = func(_ context.Context, address string) (net.Conn, error) {
		name, _, _ := strings.Cut(address, ".")
		if !strings.Contains(w.direct, name) {
			return nil, errors.New("there is no route to " + name)
		}
		connection, err := net.Dial("tcp", w.machines[name].address)
		if made.Store(connection, nil); w.cutAfter.Load() > 0 {
			return &cuttable{connection, w.cutAfter.Load()}, err
		}
		return connection, err
	}
	return s, made
}

func (w *wires) node(name string) (*Node, *sync.Map) {
	s, made := w.site("", "cp1.site")
	must(s.Find(w.t.Context()))
	return s.Node(must(s.Named(w.t.Context(), name))), made
}

func TestOneControlPlaneLeadsToTheRest(t *testing.T) {
	w := newWires(t, "cp1")
	for name := range w.machines {
		node, _ := w.node(name)
		if status, err := node.Status(t.Context()); err != nil || status.Node != name {
			t.Errorf("%s answers as %q: %v", name, status.Node, err)
		}
	}
}

func TestASiteIsFoundAgainWhenItsEndpointIsGone(t *testing.T) {
	w, memory := newWires(t, "cp1 cp2"), t.TempDir()
	first, _ := w.site(memory, "cp1.site")
	must(first.Find(t.Context()))
	w.direct = "cp2"
	stranger, _ := w.site(t.TempDir(), "cp1.site")
	if _, err := stranger.Find(t.Context()); err == nil || !strings.Contains(err.Error(), "--via") {
		t.Errorf("a workstation that has never seen the site says: %v", err)
	}
	again, _ := w.site(memory, "cp1.site")
	if roster, err := again.Find(t.Context()); err != nil || roster.Stale || len(roster.Machines) != 3 {
		t.Errorf("got %v, %v", roster, err)
	}
}

func TestNoMachinePassesForAnother(t *testing.T) {
	for name, tt := range map[string]struct {
		at, calledItself string
		controlPlane     bool
	}{
		"a worker that has joined in a control plane's name": {"cp2", "cp2", false},
		"another control plane":                              {"cp2", "cp1", true},
		"another worker":                                     {"till", "other", false},
	} {
		w := newWires(t, "cp1 cp2 till")
		w.start(tt.at, tt.calledItself, tt.controlPlane)
		node, _ := w.node(tt.at)
		if _, err := node.ForSecrets().Status(t.Context()); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("%s: %v", name, err)
		}
	}
	w := newWires(t, "till")
	if s, _ := w.site("", "till.site"); len(first(s.Find(t.Context())).Machines) > 0 {
		t.Error("a worker is believed about which machines are control planes")
	}
}

func first[T any](value T, _ error) T { return value }

func TestABackupComesWholeOverALinkThatDrops(t *testing.T) {
	w := newWires(t, "cp1")
	node, _ := w.node("cp1")
	w.cutAfter.Store(70000)
	var got bytes.Buffer
	if err := node.Fetch(t.Context(), "any", &got); err != nil || !bytes.Equal(got.Bytes(), backup) {
		t.Errorf("got %d of %d bytes: %v", got.Len(), len(backup), err)
	}
}

func TestARequestIsCarriedOutOnceOverALinkThatDrops(t *testing.T) {
	for _, reboots := range []bool{false, true} {
		w := newWires(t, "cp1")
		node, made := w.node("cp1")
		m := w.machines["cp1"]
		var said []string
		outcome, err := node.Submit(t.Context(), api.Request{Command: api.Reset}, Quiet(func(line string) {
			if said = append(said, line); line == "begun" {
				if reboots {
					m.reboot()
				}
				made.Range(func(connection, _ any) bool { _ = connection.(net.Conn).Close(); return true })
				close(m.goOn)
			}
		}))
		want := map[bool]string{false: "begun ended", true: "begun"}[reboots]
		if m.begun.Load() != 1 || strings.Join(said, " ") != want || outcome.Forgotten != reboots || (err != nil) != reboots {
			t.Errorf("with a reboot %t it was begun %d times, said %q, and ended with %+v, %v", reboots, m.begun.Load(), said, outcome, err)
		}
	}
}
