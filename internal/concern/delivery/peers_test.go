package delivery

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/api/nodeapi"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/updatefile"
)

var (
	clusterCA = sync.OnceValue(func() pki.Pair { return must(pki.NewEllipticCA(time.Now())) })
	otherCA   = sync.OnceValue(func() pki.Pair { return must(pki.NewEllipticCA(time.Now())) })
)

// door is the real node API of a machine.
type door struct {
	nodeapi.Backend
	box     *box
	own     pki.Pair
	address string
	opened  atomic.Int64
	mu      sync.Mutex
	offsets []int64
}

// join gives the machine a kubelet's credentials from ca, and opens its node API.
func (b *box) join(ca pki.Pair) *door {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	d := &door{box: b, own: must(pki.Client(ca, "system:node:"+b.name, "system:nodes")), address: listener.Addr().String()}
	check(b.disk.Write(paths.KubeletKubeconfig, must(clientcmd.Write(clientapi.Config{
		CurrentContext: "own", Contexts: map[string]*clientapi.Context{"own": {Cluster: "own", AuthInfo: "own"}},
		Clusters:  map[string]*clientapi.Cluster{"own": {Server: "https://api.invalid", CertificateAuthorityData: ca.Cert}},
		AuthInfos: map[string]*clientapi.AuthInfo{"own": {ClientCertificateData: d.own.Cert, ClientKeyData: d.own.Key}},
	})), 0o600))
	go (&nodeapi.Server{Backend: d, Log: silent}).Serve(b.t.Context(), listener)
	return d
}

func (d *door) Identity() (string, pki.Pair, []byte, error) {
	return d.box.name, d.own, clusterCA().Cert, nil
}

func (d *door) OpenUpdate(id string) (io.ReadSeekCloser, error) {
	d.opened.Add(1)
	return Open(d.box.node(), id)
}

func (b *box) inbox() Inbox { return Inbox{Node: b.node(), Status: *b.status.Load()} }

func (d *door) AnnounceUpdate(ctx context.Context, start []byte, size int64) (api.PushPlace, error) {
	return d.box.inbox().Announce(ctx, start, size)
}

func (d *door) ReceiveUpdate(place api.PushPlace, rest io.Reader) error {
	d.mu.Lock()
	d.offsets = append(d.offsets, place.Offset)
	d.mu.Unlock()
	return d.box.inbox().Receive(d.box.t.Context(), place, rest)
}

// holding is a machine that has a file, which may have gone bad on its disk since.
func holding(t *testing.T, name string, f file, ca pki.Pair) *door {
	b := newBox(t, name)
	check(b.disk.Write(heldPath(f.Ref), f.content, 0o600))
	return b.join(ca)
}

// beside makes the machine a member that reaches others by their names.
func (b *box) beside(others ...*door) *box {
	b.join(clusterCA())
	if b.wires.hosts == nil {
		b.wires.hosts = map[string]string{}
	}
	for _, other := range others {
		b.wires.hosts[net.JoinHostPort(other.box.name, strconv.Itoa(domain.ManagementPort))] = other.address
	}
	return b
}

func TestASiteDownloadsAFileOnce(t *testing.T) {
	t.Parallel()
	f := build(20)
	s := offering(f, faults{})
	first := newBox(t, "cp1").polling("s3", s)
	door := first.join(clusterCA())
	var others []*box
	// More than a machine serves at a time.
	for _, name := range []string{"cp2", "till1", "till2", "till3"} {
		others = append(others, newBox(t, name).polling("s3", s).beside(door).start())
	}
	first.start().awaitOnly(f)
	for _, b := range others {
		b.ask(updatefile.Demand{Wanted: f.Ref, From: []string{"cp1"}})
	}
	for _, b := range others {
		b.awaitOnly(f)
	}
	if s.wantOffsets(t, 0); door.opened.Load() != int64(len(others)) {
		t.Errorf("cp1 has sent the file %d times", door.opened.Load())
	}
}

func TestAFileOnTheSiteIsDownloadedOnlyIfItsCopyIsBad(t *testing.T) {
	t.Parallel()
	f := build(20)
	for name, tt := range map[string]struct {
		copy    file
		offsets []int64
	}{"good": {f, nil}, "bad": {f.damaged(), []int64{0}}} {
		t.Run(name, func(t *testing.T) {
			s := offering(f, faults{})
			b := newBox(t, "cp1").polling("url", s).beside(holding(t, "till", tt.copy, clusterCA()))
			b.ask(updatefile.Demand{Wanted: f.Ref, From: []string{"till"}})
			b.start().awaitOnly(f)
			if s.wantOffsets(t, tt.offsets...); Trouble(b.node()) != "" {
				t.Errorf("the rollout hears: %s", Trouble(b.node()))
			}
		})
	}
}

func TestTheFirstMachineThatCanGivesTheFile(t *testing.T) {
	t.Parallel()
	f := build(20)
	b := newBox(t, "till").beside(holding(t, "empty", build(19), clusterCA()), holding(t, "rotten", f.damaged(), clusterCA()), holding(t, "good", f, clusterCA()))
	b.ask(updatefile.Demand{Wanted: f.Ref, From: []string{"off", "empty", "rotten", "good"}})
	b.start().awaitOnly(f)
}

func TestAFetchGoesOnFromItsPart(t *testing.T) {
	t.Parallel()
	// Only the part has the start as it was signed.
	f := build(20)
	b := newBox(t, "till").beside(holding(t, "cp1", f.damaged(), clusterCA()))
	check(b.disk.Write(wayPath(f.Ref, api.ByPeer, partSuffix), bytes.Clone(f.content[:third]), 0o600))
	b.ask(updatefile.Demand{Wanted: f.Ref, From: []string{"cp1"}})
	b.start().awaitOnly(f)
}

func TestTheRolloutHearsWhyAFileDoesNotCome(t *testing.T) {
	t.Parallel()
	f := build(20)
	for from, words := range map[string]string{"off": fmt.Sprint("port ", domain.ManagementPort), "stranger": "not a valid one of this cluster"} {
		b := newBox(t, "till").beside(holding(t, "stranger", f, otherCA()))
		b.ask(updatefile.Demand{Wanted: f.Ref, From: []string{from}})
		if now := b.start().awaitProblem(api.ByPeer, TransferFailed, words); Trouble(b.node()) != now.Problems[0].Message {
			t.Errorf("it hears %q", Trouble(b.node()))
		}
		b.ask(updatefile.Demand{Closed: 20})
		b.await("the trouble to be forgotten", func(d api.DeliverySummary) bool { return len(d.Problems) == 0 && Trouble(b.node()) == "" })
	}
}
