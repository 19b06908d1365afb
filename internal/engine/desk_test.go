package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/store"
)

// office is one run of a service with a desk, which commands reach as they do over the socket.
type office struct {
	*Desk
	net.Listener
	ctx      context.Context
	stop     context.CancelFunc
	arrivals chan net.Conn
}

func (o *office) Close() error { return nil }

func (o *office) Accept() (net.Conn, error) {
	select {
	case connection := <-o.arrivals:
		return connection, nil
	case <-o.ctx.Done():
		return nil, net.ErrClosed
	}
}

func requestsNote(t *testing.T) store.Note[[]*Request] {
	return store.Note[[]*Request]{Disk: linux.Disk, Path: filepath.Join(t.TempDir(), "requests.json")}
}

func openOffice(t *testing.T, note store.Note[[]*Request], admission Admission) *office {
	o := &office{Desk: OpenDesk(note), arrivals: make(chan net.Conn)}
	o.ctx, o.stop = context.WithCancel(t.Context())
	go api.Serve(o.ctx, o, func(request api.Request) api.Session { return o.Submit(o.ctx, request, admission) })
	return o
}

// command is a run of one on a terminal.
type command struct {
	connection net.Conn
	interrupt  context.CancelFunc
	answers    chan bool
	said       []string
	outcome    *api.Outcome
}

func (o *office) run(t *testing.T, request api.Request) *command {
	ours, theirs := net.Pipe()
	o.arrivals <- theirs
	ctx, interrupt := context.WithCancel(t.Context())
	c := &command{connection: ours, interrupt: interrupt, answers: make(chan bool)}
	terminal := api.Terminal{Say: func(line string) { c.said = append(c.said, line) }, Ask: func(string) (yes bool) {
		select {
		case yes = <-c.answers:
		case <-ctx.Done():
		}
		return yes
	}}
	go func() {
		if outcome, err := api.Submit(ctx, ours, request, terminal); err == nil {
			c.outcome = &outcome
		}
	}()
	synctest.Wait()
	return c
}

// pass does what the loop does for a reset, and reports whether there was one.
func (o *office) pass(work func(context.Context, *Request) error, patient ...api.Reason) bool {
	r := o.Pending(api.Reset)
	if r != nil {
		_ = r.Carry(o.ctx, func(ctx context.Context) error { return work(ctx, r) }, patient...)
	}
	o.tellOutcomes()
	synctest.Wait()
	return r != nil
}

func (c *command) mustEnd(t *testing.T, failure string) {
	t.Helper()
	if synctest.Wait(); c.outcome == nil || !strings.Contains(c.outcome.Error, failure) || failure == "" && c.outcome.Err() != nil {
		t.Fatalf("the command has ended with %+v, want the error %q", c.outcome, failure)
	}
}

var (
	aReset   = api.Request{ID: "one", Command: api.Reset}
	admitAll = Admission{Check: succeed}
	askFirst = Admission{Check: func(ctx context.Context, r *Request) error {
		if !r.Confirm(ctx, "It deletes.") {
			return errors.New("no consent")
		}
		return nil
	}}
)

func succeed(context.Context, *Request) error { return nil }

func TestAdmittedRequestOutlastsItsCommandAndTheService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		note, request := requestsNote(t), aReset
		request.Identity = "hush"
		o := openOffice(t, note, Admission{Check: func(_ context.Context, r *Request) error { return r.Stage("made ready") }})
		_ = o.run(t, request).connection.Close()
		o.pass(func(ctx context.Context, r *Request) error {
			if o.stop(); !r.GoesOn(ctx) {
				t.Error("a stop of the service counts as a cancellation")
			}
			return ctx.Err()
		})
		if stored, _ := os.ReadFile(note.Path); strings.Contains(string(stored), "hush") {
			t.Errorf("the key is on the disk: %s", stored)
		}

		o = openOffice(t, note, askFirst)
		o.pass(func(_ context.Context, r *Request) error {
			r.Result(api.Outcome{Changed: true, Text: string(r.Staged)})
			return nil
		})
		o.stop()

		o = openOffice(t, note, askFirst)
		again := o.run(t, request)
		if again.mustEnd(t, ""); *again.outcome != (api.Outcome{Changed: true, Text: `"made ready"`}) || o.pass(succeed) {
			t.Errorf("the command that came back got %+v, or the work was done twice", again.outcome)
		}
	})
}

func TestOnlyAYesAdmits(t *testing.T) {
	for name, respond := range map[string]func(*office, *command){
		"yes":               func(_ *office, c *command) { c.answers <- true },
		"no":                func(_ *office, c *command) { c.answers <- false },
		"an interrupt":      func(_ *office, c *command) { c.interrupt() },
		"a closed terminal": func(_ *office, c *command) { _ = c.connection.Close() },
		"a stopped service": func(o *office, _ *command) { o.stop() },
	} {
		synctest.Test(t, func(t *testing.T) {
			note := requestsNote(t)
			o := openOffice(t, note, askFirst)
			respond(o, o.run(t, aReset))
			synctest.Wait()
			if admitted := OpenDesk(note).Pending(api.Reset) != nil; admitted != (name == "yes") || o.pass(succeed) != admitted {
				t.Errorf("after %s the request is admitted: %t", name, admitted)
			}
		})
	}
}

func TestInterruptCancelsARequestThatWaitsOrRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := openOffice(t, requestsNote(t), admitAll)
		waiting := o.run(t, aReset)
		waiting.interrupt()
		if waiting.mustEnd(t, "canceled"); o.pass(succeed) {
			t.Error("the request was carried out all the same")
		}

		running := o.run(t, api.Request{ID: "two", Command: api.Reset})
		o.pass(func(ctx context.Context, r *Request) error {
			running.interrupt()
			if <-ctx.Done(); r.GoesOn(ctx) {
				t.Error("the request is to go on")
			}
			return ctx.Err()
		})
		running.mustEnd(t, "canceled")
	})
}

func TestInterruptCountsWhileTheServiceStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		note := requestsNote(t)
		o := openOffice(t, note, admitAll)
		c := o.run(t, aReset)
		o.pass(func(ctx context.Context, _ *Request) error {
			c.interrupt()
			<-ctx.Done()
			o.stop()
			return ctx.Err()
		})
		if OpenDesk(note).Pending(api.Reset) != nil {
			t.Error("the next run of the service would carry it out")
		}
	})
}

func TestServiceThatWasStoppedForLongDropsARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		note := requestsNote(t)
		o := openOffice(t, note, admitAll)
		o.run(t, aReset)
		o.stop()
		if time.Sleep(consentLimit); OpenDesk(note).Pending(api.Reset) == nil {
			t.Error("it is dropped within the limit")
		}
		time.Sleep(time.Second)
		o = openOffice(t, note, admitAll)
		if o.run(t, aReset).mustEnd(t, "again"); o.pass(succeed) {
			t.Error("the request was carried out all the same")
		}
	})
}

func TestSecondResetIsRefusedWhileOneIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		interrupts := 0
		o := openOffice(t, requestsNote(t), Admission{Check: succeed, Interrupt: func() { interrupts++ }})
		first := o.run(t, aReset)
		o.run(t, api.Request{ID: "two", Command: api.Restore}).mustEnd(t, "already")
		o.pass(succeed)
		if first.mustEnd(t, ""); interrupts != 1 {
			t.Errorf("the service was interrupted %d times", interrupts)
		}
	})
}

func TestRequestWaitsForItsTurnWithinALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := openOffice(t, requestsNote(t), admitAll)
		c, start := o.run(t, aReset), time.Now()
		for o.pass(func(context.Context, *Request) error { return api.Wait(LockHeld, "It is cp2's turn.") }, LockHeld) && c.outcome == nil {
			time.Sleep(time.Minute)
		}
		if c.mustEnd(t, "cp2's turn"); time.Since(start) != turnLimit || !slices.Equal(c.said, []string{"It is cp2's turn."}) {
			t.Errorf("it gave up after %s, and said %q", time.Since(start), c.said)
		}

		c = o.run(t, api.Request{ID: "two", Command: api.Reset})
		o.pass(func(context.Context, *Request) error { return api.Wait(ClusterUnreachable, "No answer.") }, LockHeld)
		c.mustEnd(t, "No answer")
	})
}

func TestLastPartOfARequestLeavesTheLoopFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := openOffice(t, requestsNote(t), admitAll)
		c, upload := o.run(t, aReset), make(chan error)
		o.pass(func(_ context.Context, r *Request) error {
			r.Say("Written.")
			r.Continue(func(context.Context) error { return <-upload })
			return nil
		})
		if o.pass(succeed) || c.outcome != nil || len(c.said) != 1 {
			t.Fatalf("the request was taken up twice, or has ended early: %+v", c)
		}
		upload <- errors.New("the bucket is full")
		synctest.Wait()
		o.pass(succeed)
		c.mustEnd(t, "the bucket is full")
	})
}

func TestRequestThatCannotBeStoredIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		note := requestsNote(t)
		if err := os.Mkdir(note.Path, 0o700); err != nil {
			t.Fatal(err)
		}
		o := openOffice(t, note, admitAll)
		if o.run(t, aReset).mustEnd(t, "requests.json"); o.pass(succeed) {
			t.Error("the request was carried out all the same")
		}
	})
}

func TestDeskForgetsOldOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		note := requestsNote(t)
		o := openOffice(t, note, admitAll)
		for i := range 2 * keptOutcomes {
			o.run(t, api.Request{ID: fmt.Sprint(i), Command: api.Reset})
			o.pass(succeed)
		}
		if stored, _ := note.Read(); len(stored) != keptOutcomes {
			t.Errorf("%d requests are stored", len(stored))
		}
	})
}
