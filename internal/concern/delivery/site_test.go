package delivery

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"aead.dev/minisign"
	"github.com/sirupsen/logrus"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/internal/store"
	"kairos-kubeadm/utils/retry"
)

const (
	imageSize = 600_000
	// patience is only ever used up by a test that fails.
	patience = 2 * time.Minute
)

var (
	publicKey, fleetKey, _ = minisign.GenerateKey(rand.NewChaCha8([32]byte{1}))
	_, strangersKey, _     = minisign.GenerateKey(rand.NewChaCha8([32]byte{2}))

	kubernetes = domain.Version{Major: 1, Minor: 34}
	silent     = &logrus.Logger{Out: io.Discard}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// file is an update file.
type file struct {
	updatefile.Ref
	content []byte
}

func build(serial int64) file { return buildAs(fleetKey, "shops", runtime.GOARCH, serial) }

func buildAs(key minisign.PrivateKey, fleet, arch string, serial int64) file {
	image := make([]byte, imageSize)
	must(rand.NewChaCha8([32]byte{byte(serial)}).Read(image))
	var content bytes.Buffer
	head := must(updatefile.Write(&content, key, updatefile.Contents{Fleet: fleet, Serial: serial, Images: []updatefile.ImageSource{
		{Image: updatefile.Image{Arch: arch, Version: fmt.Sprint("v", serial), Kubernetes: kubernetes}, Archive: bytes.NewReader(image)},
	}}))
	return file{head.Ref, content.Bytes()}
}

// damaged has one bit flipped in the first third of the image.
func (f file) damaged() file {
	f.content = bytes.Clone(f.content)
	f.content[imageSize/4] ^= 1
	return f
}

// box is a machine that runs this room in the real loop, on a temporary directory.
type box struct {
	t        *testing.T
	name     string
	root     string
	disk     machine.Disk
	settings domain.Update
	wires    wires
	usb      usb
	free     atomic.Int64
	// demand is the rollout's, and servers are the API servers as the machine sees them.
	demand  atomic.Pointer[updatefile.Demand]
	servers atomic.Pointer[[]concern.APIServer]
	status  atomic.Pointer[api.Status]
	passes  atomic.Int64
	stop    func()
}

func newBox(t *testing.T, name string) *box {
	b := &box{t: t, name: name, root: t.TempDir(), settings: domain.Update{Keys: []string{publicKey.String()}, Fleet: "shops", Site: "one", Ring: "first"}}
	b.disk = machine.Disk{Files: files{linux.Files{Root: b.root}, b}}
	b.free.Store(1 << 40)
	b.ask(updatefile.Demand{})
	b.seeReady("cp1")
	return b
}

func (b *box) ask(demand updatefile.Demand) { b.demand.Store(&demand) }

func (b *box) seeReady(names ...string) {
	servers := []concern.APIServer{{Node: "cp1"}, {Node: "cp2"}}
	for i, server := range servers {
		if slices.Contains(names, server.Node) {
			servers[i].Version = kubernetes
		}
	}
	b.servers.Store(&servers)
}

func (b *box) node() *concern.Node {
	n := &concern.Node{Log: silent, Machine: machine.Machine{Disk: b.disk, Programs: programs{box: b}, Network: &b.wires, Jitter: func(time.Duration) time.Duration { return 0 }}}
	n.Config.Update, n.Now, n.Cluster.APIServers = &b.settings, time.Now(), *b.servers.Load()
	n.Found.NodeName, n.Found.Kubeconfig, n.State.Member = b.name, machine.Yes, &state.Member{}
	return n
}

// start begins a run of the service, which remembers nothing of the last.
func (b *box) start() *box {
	rules := []concern.Rule{
		concern.Of[bool]{Gives: concern.IsMember, Observe: func(context.Context, *concern.Node) bool { return true }, Decide: func(bool, *engine.Plan) {}},
		Concern(func(*concern.Node) updatefile.Demand { return *b.demand.Load() }),
	}
	loop := engine.Loop{
		Log: silent, ConfigRead: func() time.Time { return time.Time{} }, Desk: engine.OpenDesk(store.Note[[]*engine.Request]{Disk: b.disk, Path: paths.Requests}),
		Report: func(status api.Status) error { b.status.Store(&status); return nil },
		Survey: func(ctx context.Context, _ func(string)) *engine.Plan {
			b.passes.Add(1)
			p := engine.Survey(ctx, b.node(), engine.Past{}, rules...)
			p.Rest = b.rest()
			return p
		},
	}
	b.status.Store(&api.Status{})
	end := concern.InBackground(b.t.Context(), loop.Run)
	b.stop = sync.OnceFunc(func() {
		end()
		check(retry.Until(context.Background(), patience, b.rest(), func(context.Context) error {
			if slices.ContainsFunc(ways, func(way api.Way) bool { return noteOf(b.disk, way).Claimed() }) {
				return machine.ErrLocked
			}
			return nil
		}))
	})
	b.t.Cleanup(b.stop)
	b.await("the first look", func(api.DeliverySummary) bool { return true })
	return b
}

// rest is long where time is simulated, which begins in the year 2000.
func (b *box) rest() time.Duration {
	if time.Now().Year() == 2000 {
		return 5 * time.Second
	}
	return 50 * time.Millisecond
}

func (b *box) reboot() {
	b.stop()
	check(b.disk.Remove(paths.Run))
	b.start()
}

func (b *box) awaitFor(limit time.Duration, what string, holds func(api.DeliverySummary) bool) (now api.DeliverySummary) {
	b.t.Helper()
	if err := retry.Until(b.t.Context(), limit, b.rest(), func(context.Context) error {
		if summary := b.status.Load().Delivery; summary != nil {
			if now = *summary; holds(now) {
				return nil
			}
		}
		return fmt.Errorf("%s %s, with the problems %v", b.name, now, now.Problems)
	}); err != nil {
		b.t.Fatalf("waiting for %s: %v", what, err)
	}
	return now
}

func (b *box) await(what string, holds func(api.DeliverySummary) bool) api.DeliverySummary {
	b.t.Helper()
	return b.awaitFor(patience, what, holds)
}

// awaitPasses is for what must not happen.
func (b *box) awaitPasses() {
	b.t.Helper()
	enough := b.passes.Load() + 5
	b.await("some passes", func(api.DeliverySummary) bool { return b.passes.Load() >= enough })
}

// awaitOnly waits until the machine has these files, the newest first, and no problem and nothing else on its disk.
func (b *box) awaitOnly(files ...file) {
	b.t.Helper()
	var serials []int64
	for _, f := range files {
		serials = append(serials, f.Serial)
	}
	b.await(fmt.Sprint("only the files ", serials), func(d api.DeliverySummary) bool {
		return slices.Equal(d.Held, serials) && len(d.Problems) == 0 && len(b.stored()) == len(files)
	})
	for i, held := range Held(b.node()) {
		if !bytes.Equal(b.disk.Content(held.Path), files[i].content) {
			b.t.Fatalf("%s is not the file that was sent", held.Path)
		}
	}
}

func (b *box) awaitProblem(way api.Way, reason api.Reason, words string) api.DeliverySummary {
	b.t.Helper()
	return b.await(fmt.Sprint("the problem ", reason, " with ", words), func(d api.DeliverySummary) bool {
		return len(d.Problems) == 1 && d.Problems[0].Way == way && d.Problems[0].Reason == reason && strings.Contains(d.Problems[0].Message, words)
	})
}

func (b *box) awaitPart(bytes int64) {
	b.t.Helper()
	b.await("a part", func(d api.DeliverySummary) bool { return len(d.Arriving) == 1 && d.Arriving[0].Bytes == bytes })
}

func (b *box) stored() []string { return b.disk.Glob(paths.Updates + "/*") }

// files is a disk whose free space and stick are the test's.
type files struct {
	linux.Files
	box *box
}

func (f files) Space(string) (machine.Space, error) {
	return machine.Space{Free: f.box.free.Load(), Total: 20 << 30}, nil
}

// wires lead to a test's own servers, and nowhere else.
type wires struct {
	machine.Network
	// hosts has the loopback address for each host:port. direct, if set, answers in place of them all.
	hosts  map[string]string
	direct http.RoundTripper
}

func (w *wires) HTTP(settings *http.Transport) http.RoundTripper {
	if w.direct != nil {
		return w.direct
	}
	dial := settings.DialContext
	settings.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if at, known := w.hosts[address]; known {
			return dial(ctx, network, at)
		}
		return nil, fmt.Errorf("there is no route to %s", address)
	}
	return settings
}
