package delivery

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/depot"
	"kairos-kubeadm/internal/driver/updatefile"
)

// server is a depot, behind a link that may be bad.
type server struct {
	mu      sync.Mutex
	objects map[string][]byte
	faults
	// offsets are those from which a file was asked for, and looks counts the requests for the offer.
	offsets []int64
	looks   int
}

type faults struct {
	// dropAfter ends each answer after so many bytes of a file, and stallAfter sends no more.
	dropAfter, stallAfter int
	ignoresRange          bool
	status                int
}

func offering(f file, faults faults) *server {
	s := &server{objects: map[string][]byte{}}
	s.offer(f, faults)
	return s
}

func (s *server) offer(f file, faults faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[depot.FileName(f.Serial)], s.objects[depot.OfferName("first")], s.faults = f.content, depot.SignOffer(fleetKey, "shops", "first", f.Ref), faults
}

func (s *server) asked() (offsets []int64, looks int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.offsets), s.looks
}

func (s *server) wantOffsets(t *testing.T, want ...int64) {
	t.Helper()
	if got, _ := s.asked(); !slices.Equal(got, want) {
		t.Errorf("a file was asked for from the bytes %v, and should be from %v", got, want)
	}
}

// awaitLooks is for what must not happen.
func (s *server) awaitLooks(b *box) {
	b.t.Helper()
	_, before := s.asked()
	b.await("some looks at the offer", func(api.DeliverySummary) bool { _, looks := s.asked(); return looks >= before+3 })
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/bucket/shops/")
	s.mu.Lock()
	content, faults := s.objects[name], s.faults
	if strings.HasPrefix(name, "files/") {
		var offset int64
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset)
		s.offsets = append(s.offsets, offset)
	} else {
		s.looks++
	}
	s.mu.Unlock()
	if faults.ignoresRange {
		r.Header.Del("Range")
	}
	if faults.status != 0 {
		w.WriteHeader(faults.status)
		return
	}
	whole := httptest.NewRecorder()
	http.ServeContent(whole, r, "", time.Time{}, bytes.NewReader(content))
	for key, values := range whole.Header() {
		w.Header()[key] = values
	}
	w.WriteHeader(whole.Code)
	body := whole.Body.Bytes()
	if limit := faults.dropAfter + faults.stallAfter; limit > 0 && limit < len(body) {
		_, _ = w.Write(body[:limit])
		if _ = http.NewResponseController(w).Flush(); faults.stallAfter > 0 {
			<-r.Context().Done()
		}
		return
	}
	_, _ = w.Write(body)
}

// RoundTrip is for simulated time, which a socket would hold up.
func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, r)
	return answer.Result(), nil
}

// polling has the machine ask a server on loopback, as kind says: "url" or "s3".
func (b *box) polling(kind string, s *server) *box {
	listening := httptest.NewTLSServer(s)
	b.t.Cleanup(listening.Close)
	if b.wires.hosts == nil {
		b.wires.hosts = map[string]string{}
	}
	b.wires.hosts[listening.Listener.Addr().String()] = listening.Listener.Addr().String()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listening.Certificate().Raw}))
	if b.settings.Interval = 50 * time.Millisecond; kind == "s3" {
		b.settings.S3 = &domain.S3{Endpoint: listening.URL, Bucket: "bucket", Prefix: "shops/", Region: "here", AccessKeyID: "a", SecretAccessKey: "b", CA: ca}
	} else {
		b.settings.URL, b.settings.CA = listening.URL+"/bucket/shops", ca
	}
	return b
}

func (b *box) pollingInMemory(s *server) *box {
	b.settings.URL, b.settings.Interval, b.wires.direct = "https://depot.invalid/bucket/shops", 10*time.Second, s
	return b
}

func eachKind(t *testing.T, test func(t *testing.T, kind string)) {
	t.Parallel()
	for _, kind := range []string{"url", "s3"} {
		t.Run(kind, func(t *testing.T) { t.Parallel(); test(t, kind) })
	}
}

const third = imageSize/3 + 10_000

func TestADownloadGoesOnAfterADroppedLink(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		f := build(20)
		s := offering(f, faults{dropAfter: third})
		b := newBox(t, "cp1").polling(kind, s).start()
		b.awaitOnly(f)
		s.awaitLooks(b)
		s.wantOffsets(t, 0, third, 2*third)
	})
}

// interrupted is a machine that was switched off with a third of the file.
func interrupted(t *testing.T, kind string, f file) (*box, *server) {
	s := offering(f, faults{stallAfter: third})
	b := newBox(t, "cp1").polling(kind, s).start()
	b.awaitPart(third)
	b.stop()
	return b, s
}

func TestADownloadGoesOnAfterAReboot(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		for _, ignoresRange := range []bool{false, true} {
			f := build(20)
			b, s := interrupted(t, kind, f)
			s.offer(f, faults{ignoresRange: ignoresRange})
			b.reboot()
			b.awaitOnly(f)
			s.wantOffsets(t, 0, third)
		}
	})
}

func TestAPartThatTurnsOutBadIsFetchedAnew(t *testing.T) {
	t.Parallel()
	f := build(20)
	for name, tt := range map[string]struct {
		first   file
		spoil   func(part []byte) []byte
		offsets []int64
	}{
		"the server's copy was mended": {f.damaged(), bytes.Clone, []int64{0, third, 0}},
		"a power cut has left zeros":   {f, func(part []byte) []byte { clear(part[third-4096:]); return part }, []int64{0, third, 0}},
		"its head is torn":             {f, func(part []byte) []byte { return part[:700] }, []int64{0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			b, s := interrupted(t, "url", tt.first)
			part := b.stored()[0]
			check(b.disk.Write(part, tt.spoil(b.disk.Content(part)), 0o600))
			s.offer(f, faults{})
			b.reboot()
			b.awaitOnly(f)
			s.wantOffsets(t, tt.offsets...)
		})
	}
}

func TestANewOfferTakesThePlaceOfAPart(t *testing.T) {
	t.Parallel()
	b, s := interrupted(t, "url", build(20))
	next := build(21)
	s.offer(next, faults{})
	b.reboot()
	b.awaitOnly(next)
	s.wantOffsets(t, 0, 0)
}

func TestANewOfferEndsADownload(t *testing.T) {
	for name, tt := range map[string]struct {
		faults    faults
		perSecond int64
	}{
		"on a slow link":           {perSecond: 5000},
		"on one that always drops": {faults: faults{dropAfter: 5000}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := offering(build(20), tt.faults)
				b := newBox(t, "cp1").pollingInMemory(s)
				b.settings.BytesPerSecond = tt.perSecond
				b.start().await("a part", func(d api.DeliverySummary) bool { return len(d.Arriving) > 0 })
				s.offer(build(21), tt.faults)
				now := b.await("a part of the new file", func(d api.DeliverySummary) bool {
					return len(d.Held) > 0 || len(d.Arriving) == 1 && d.Arriving[0].Serial == 21
				})
				if len(now.Held) > 0 {
					t.Errorf("it has first fetched all of %v", now.Held)
				}
			})
		})
	}
}

func TestAStickMakesADownloadNeedless(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := build(20)
		s := offering(f, faults{})
		b := newBox(t, "cp1").pollingInMemory(s)
		b.settings.BytesPerSecond = 1000
		b.start().await("a part", func(d api.DeliverySummary) bool { return len(d.Arriving) > 0 })
		b.plug(onAStick{"shops.update": f.content})
		b.awaitOnly(f)
		s.awaitLooks(b)
		b.awaitOnly(f)
		s.wantOffsets(t, 0)
	})
}

func TestABadCopyIsNotDownloadedAgainAndAgain(t *testing.T) {
	good := build(20)
	for reason, bad := range map[updatefile.Reason]file{
		updatefile.Changed:    good.damaged(),
		updatefile.UnknownKey: {good.Ref, buildAs(strangersKey, "shops", runtime.GOARCH, 20).content},
	} {
		t.Run(string(reason), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := offering(bad, faults{})
				b := newBox(t, "cp1").pollingInMemory(s)
				b.settings.Interval = 15 * time.Minute
				b.start().awaitProblem(api.ByDownload, api.Reason(reason), "The update file 20 from update.url is refused")
				b.reboot()
				b.awaitProblem(api.ByDownload, api.Reason(reason), "is refused")
				b.letPass(50 * time.Minute)
				s.wantOffsets(t, 0)

				s.offer(good, faults{})
				b.letPass(30 * time.Minute)
				b.awaitOnly(good)
			})
		})
	}
}

func TestTheRateLimitHolds(t *testing.T) {
	const perSecond = 20_000
	f := build(20)
	for name, tt := range map[string]struct {
		resumed bool
		faults  faults
		bytes   int64
	}{
		"from the start":                   {bytes: f.Size},
		"for the rest":                     {true, faults{}, f.Size - third},
		"for what a server sends us twice": {true, faults{ignoresRange: true}, f.Size},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBox(t, "cp1").pollingInMemory(offering(f, tt.faults))
				if b.settings.BytesPerSecond = perSecond; tt.resumed {
					check(b.disk.Write(wayPath(f.Ref, api.ByDownload, partSuffix), f.content[:third], 0o600))
				}
				began := time.Now()
				b.start().awaitOnly(f)
				// The clock is simulated. The status is late by up to a rest, and so is our look at it.
				if took, due := time.Since(began), time.Duration(tt.bytes/perSecond)*time.Second; took < due-time.Second || took > due+2*b.rest()+time.Second {
					t.Errorf("it took %s, and should take %s", took, due)
				}
			})
		})
	}
}

func TestTheRoomIsCheckedFirst(t *testing.T) {
	t.Parallel()
	f := build(20)
	s := offering(f, faults{})
	b := newBox(t, "cp1").polling("url", s)
	// The kubelet evicts pods below 15% of the disk, and the image is copied to be installed.
	needed := 3<<30 + f.Size + imageSize
	b.free.Store(needed - 10_000)
	b.start().awaitProblem(api.ByDownload, NoRoom, "free some space")
	s.awaitLooks(b)
	if s.wantOffsets(t, 0); len(b.disk.Content(b.stored()[0])) > 10_000 {
		t.Error("it has stored more than the file's head")
	}
	b.free.Store(needed)
	b.awaitOnly(f)
}

func TestADiskThatFillsUpPausesADownload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := build(20)
		s := offering(f, faults{})
		b := newBox(t, "cp1").pollingInMemory(s)
		b.settings.BytesPerSecond = 20_000
		b.start().await("a part", func(d api.DeliverySummary) bool { return len(d.Arriving) > 0 })
		b.free.Store(3 << 30)
		now := b.awaitProblem(api.ByDownload, NoRoom, "no room")
		b.free.Store(1 << 40)
		b.awaitOnly(f)
		s.wantOffsets(t, 0, now.Arriving[0].Bytes)
	})
}

func TestTheStatusSaysWhatIsWrongWithTheDepotNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := build(20)
		s := offering(f, faults{status: http.StatusBadGateway})
		b := newBox(t, "cp1").pollingInMemory(s)
		b.settings.BytesPerSecond = 10_000
		b.start().awaitProblem(api.ByDownload, TransferFailed, "answers 502")
		if condition := b.status.Load().Conditions.Of(api.Delivery); condition.Reason != FileNotFetched || condition.Health != api.Degraded {
			t.Errorf("the condition is %+v", condition)
		}
		s.offer(f, faults{status: http.StatusForbidden})
		b.awaitProblem(api.ByDownload, TransferFailed, "answers 403")
		s.offer(f, faults{})
		if now := b.await("the problem to go", func(d api.DeliverySummary) bool { return len(d.Problems) == 0 }); len(now.Held) > 0 {
			t.Error("the problem was shown until the download's end")
		}
	})
}

func TestAFileThatTheSiteIsDoneWithIsNotDownloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := offering(build(20), faults{})
		b := newBox(t, "cp1").pollingInMemory(s)
		b.ask(updatefile.Demand{Closed: 20})
		s.awaitLooks(b.start())
		b.awaitOnly()
		s.wantOffsets(t)
	})
}

func TestOnlyTheFirstReadyControlPlaneAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := build(20)
		s := offering(f, faults{})
		b := newBox(t, "cp2").pollingInMemory(s)
		b.seeReady("cp1", "cp2")
		b.start().awaitPasses()
		if _, looks := s.asked(); looks > 0 {
			t.Fatal("it asks beside cp1")
		}
		b.seeReady("cp2")
		b.awaitOnly(f)

		b.seeReady("cp1", "cp2")
		b.awaitPasses()
		_, before := s.asked()
		b.letPass(time.Minute)
		if _, looks := s.asked(); looks > before {
			t.Error("it goes on asking after cp1 is back")
		}
	})
}
