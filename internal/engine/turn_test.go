package engine

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/fakeapi"
)

const ourLease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kairos-kubeadm"

func newTurns() *Turns { return &Turns{Lease: "kairos-kubeadm", Rule: "One at a time"} }

func newAPIServer() (*fakeapi.Server, *kube.Client) {
	server := new(fakeapi.Server)
	return server, kube.Over(server, "https://api.invalid", "")
}

func waitsFor(err error, holder string) bool {
	wait, _ := errors.AsType[*api.Decision](err)
	return wait != nil && wait.Reason == LockHeld && strings.Contains(wait.Message, "it is "+holder+"'s turn")
}

func try(t *testing.T, turns *Turns, c *kube.Client, holder string) error {
	return turns.Take(t.Context(), c, holder, func(context.Context) (bool, error) { return false, nil }, func(context.Context) error { return nil })
}

func mustTake(t *testing.T, turns *Turns, c *kube.Client, holder string) (held context.Context, release func()) {
	t.Helper()
	return take(t, turns, c, holder, false)
}

// take keeps a turn until release.
func take(t *testing.T, turns *Turns, c *kube.Client, holder string, indispensable bool) (held context.Context, release func()) {
	t.Helper()
	begun, done, ended := make(chan context.Context), make(chan struct{}), make(chan error)
	go func() {
		ended <- turns.Take(t.Context(), c, holder, func(context.Context) (bool, error) { return indispensable, nil }, func(ctx context.Context) error {
			begun <- ctx
			<-done
			return nil
		})
	}()
	select {
	case held = <-begun:
	case err := <-ended:
		t.Fatalf("%s: %v", holder, err)
	}
	return held, func() { close(done); <-ended }
}

func TestGuardIsAskedBeforeAndAfterTheLeaseIsTaken(t *testing.T) {
	for refusesAt, writes := range map[int]int{1: 0, 2: 2} {
		server, c := newAPIServer()
		asked, refusal := 0, api.Wait(ClusterUnreachable, "No.")
		err := newTurns().Take(t.Context(), c, "a", func(context.Context) (bool, error) {
			if asked++; asked == refusesAt {
				return false, refusal
			}
			return false, nil
		}, func(context.Context) error { return errors.New("the work ran") })
		if !errors.Is(err, refusal) || server.Writes() != writes {
			t.Errorf("refused at %d: got %v after %d writes", refusesAt, err, server.Writes())
		}
	}
}

// heldBy is a Lease whose holder's clock is far off.
func heldBy(holder, year string) string {
	return `{"metadata":{"name":"kairos-kubeadm"},"spec":{"holderIdentity":"` + holder + `","renewTime":"` + year + `-01-01T00:00:00.000000Z"}}`
}

func TestLivingHolderKeepsTheLeaseUntilItReleases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := newAPIServer()
		held, release := mustTake(t, newTurns(), c, "a")
		other := newTurns()
		for range 50 {
			if err := try(t, other, c, "b"); !waitsFor(err, "a") || held.Err() != nil {
				t.Fatalf("b got %v; a's context: %v", err, held.Err())
			}
			<-time.After(LeaseDuration / 7)
		}
		release()
		_, release = mustTake(t, other, c, "b")
		release()
	})
}

func TestDeadHolderIsTakenOverWhateverItsClockSaid(t *testing.T) {
	for _, year := range []string{"1970", "2999"} {
		synctest.Test(t, func(t *testing.T) {
			server, c := newAPIServer()
			fakeapi.Put(server, ourLease, heldBy("a", year))
			lock := newTurns()
			for _, pause := range []time.Duration{LeaseDuration - time.Second, time.Second} {
				if err := try(t, lock, c, "b"); !waitsFor(err, "a") || server.Writes() != 1 {
					t.Fatalf("too early: got %v after %d writes", err, server.Writes())
				}
				<-time.After(pause)
			}
			_, release := mustTake(t, lock, c, "b")
			release()
		})
	}
}

func TestRebootedHolderResumesAtOnce(t *testing.T) {
	server, c := newAPIServer()
	fakeapi.Put(server, ourLease, heldBy("a", "2020"))
	_, release := mustTake(t, newTurns(), c, "a")
	if release(); server.Get(ourLease).Get("spec", "holderIdentity") != "" {
		t.Errorf("the Lease is left as %v", server.Get(ourLease).Get("spec"))
	}
}

func TestIndispensableHolderOutlastsAnOutageButNotATakeover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := newAPIServer()
		lock := newTurns()
		held, release := take(t, lock, c, "a", true)
		server.Intercept(fakeapi.RefuseAll(http.StatusServiceUnavailable))
		if <-time.After(5 * LeaseDuration); held.Err() != nil {
			t.Errorf("the outage ended the work: %v", context.Cause(held))
		}
		fakeapi.Put(server, ourLease, heldBy("b", "2020"))
		server.Intercept(nil)
		if <-time.After(LeaseDuration / 5); !errors.Is(context.Cause(held), ErrLeaseLost) {
			t.Errorf("after the takeover the work's context has %v", context.Cause(held))
		}
		if release(); server.Get(ourLease).Get("spec", "holderIdentity") != "b" {
			t.Error("a released b's Lease")
		}
	})
}

func TestLoserOfARaceDoesNotHoldTheLease(t *testing.T) {
	server, c := newAPIServer()
	fakeapi.Put(server, ourLease, heldBy("", "2020"))
	server.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPut {
			fakeapi.Put(server, ourLease, server.Get(ourLease))
		}
		return 0
	})
	if err := try(t, newTurns(), c, "a"); !waitsFor(err, "another node") {
		t.Errorf("got %v", err)
	}
}

func TestLeaseThatWasLostIsNotTakenAgain(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *fakeapi.Server, *kube.Client){
		"another node has had its turn": func(t *testing.T, server *fakeapi.Server, _ *kube.Client) {
			fakeapi.Put(server, ourLease, heldBy("", "2020"))
		},
		"a namesake has taken it": func(t *testing.T, server *fakeapi.Server, _ *kube.Client) {
			fakeapi.Put(server, ourLease, heldBy("a", "2020"))
		},
		"it was deleted": func(t *testing.T, _ *fakeapi.Server, c *kube.Client) {
			if err := c.Delete(t.Context(), ourLease); err != nil {
				t.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, c := newAPIServer()
				held, release := mustTake(t, newTurns(), c, "a")
				lose(t, server, c)
				version := server.Get(ourLease).Get("metadata", "resourceVersion")
				if <-time.After(LeaseDuration / 5); !errors.Is(context.Cause(held), ErrLeaseLost) {
					t.Error("the work goes on")
				}
				if release(); server.Get(ourLease).Get("metadata", "resourceVersion") != version {
					t.Errorf("the Lease was written again, as %v", server.Get(ourLease).Get("spec"))
				}
			})
		})
	}
}

func TestHolderThatIsCutOffStopsBeforeTheLeaseExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := newAPIServer()
		lock := newTurns()
		// What an earlier turn allowed does not carry over.
		_, release := take(t, lock, c, "a", true)
		release()
		held, release := mustTake(t, lock, c, "a")
		defer release()
		server.Intercept(fakeapi.RefuseAll(http.StatusServiceUnavailable))
		<-time.After(LeaseDuration * 2 / 3)
		server.Intercept(nil)
		if <-time.After(LeaseDuration); held.Err() != nil {
			t.Fatalf("a short outage ended the work: %v", context.Cause(held))
		}
		server.Intercept(fakeapi.RefuseAll(http.StatusServiceUnavailable))
		if <-time.After(LeaseDuration * 5 / 6); !errors.Is(context.Cause(held), ErrLeaseLost) {
			t.Error("the work goes on")
		}
	})
}
