package kube

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/tests/fakeapi"
)

const ourLease = leases + "/" + ourName

// heldBy is a Lease whose holder's clock is far off.
func heldBy(holder, year string) string {
	return `{"metadata":{"name":"kairos-kubeadm"},"spec":{"holderIdentity":"` + holder + `","renewTime":"` + year + `-01-01T00:00:00.000000Z"}}`
}

func holderIn(err error) string {
	if held, ok := errors.AsType[*HeldError](err); ok {
		return held.Holder
	}
	return ""
}

func mustTake(t *testing.T, lock *Lock, c *Client, holder string) (held context.Context, release func()) {
	t.Helper()
	held, release, err := lock.Try(t.Context(), c, holder)
	if err != nil {
		t.Fatalf("%s: %v", holder, err)
	}
	return held, release
}

func TestLivingHolderKeepsTheLeaseUntilItReleases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := newAPIServer()
		held, release := mustTake(t, &Lock{Duration: LeaseDuration}, c, "a")
		other := &Lock{Duration: LeaseDuration}
		for range 50 {
			if _, _, err := other.Try(t.Context(), c, "b"); holderIn(err) != "a" || held.Err() != nil {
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
			lock := &Lock{Duration: LeaseDuration}
			for _, pause := range []time.Duration{LeaseDuration - time.Second, time.Second} {
				if err := lock.Free(t.Context(), c, "b"); holderIn(err) != "a" || server.Writes() != 1 {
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
	_, release := mustTake(t, &Lock{Duration: LeaseDuration}, c, "a")
	if release(); server.Get(ourLease).Get("spec", "holderIdentity") != "" {
		t.Errorf("the Lease is left as %v", server.Get(ourLease).Get("spec"))
	}
}

func TestIndispensableHolderOutlastsAnOutageButNotATakeover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := newAPIServer()
		lock := &Lock{Duration: LeaseDuration}
		held, release := mustTake(t, lock, c, "a")
		lock.OutlastOutages()
		server.Intercept(fakeapi.RefuseAll(http.StatusServiceUnavailable))
		if <-time.After(5 * LeaseDuration); held.Err() != nil {
			t.Errorf("the outage ended the work: %v", context.Cause(held))
		}
		fakeapi.Put(server, ourLease, heldBy("b", "2020"))
		server.Intercept(nil)
		if <-time.After(LeaseDuration / 5); holderIn(context.Cause(held)) != "b" {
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
	if _, _, err := (&Lock{Duration: LeaseDuration}).Try(t.Context(), c, "a"); holderIn(err) == "" {
		t.Errorf("got %v", err)
	}
}

func TestLeaseThatWasLostIsNotTakenAgain(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *fakeapi.Server, *Client){
		"another node has had its turn": func(t *testing.T, server *fakeapi.Server, _ *Client) {
			fakeapi.Put(server, ourLease, heldBy("", "2020"))
		},
		"a namesake has taken it": func(t *testing.T, server *fakeapi.Server, _ *Client) {
			fakeapi.Put(server, ourLease, heldBy("a", "2020"))
		},
		"it was deleted": func(t *testing.T, _ *fakeapi.Server, c *Client) {
			if err := c.delete(t.Context(), ourLease); err != nil {
				t.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, c := newAPIServer()
				held, release := mustTake(t, &Lock{Duration: LeaseDuration}, c, "a")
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
		lock := &Lock{Duration: LeaseDuration}
		// What an earlier turn allowed does not carry over.
		_, release := mustTake(t, lock, c, "a")
		lock.OutlastOutages()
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
