package kube

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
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
			server.put(t, ourLease, heldBy("a", year))
			lock := &Lock{Duration: LeaseDuration}
			for _, pause := range []time.Duration{LeaseDuration - time.Second, time.Second} {
				if err := lock.Free(t.Context(), c, "b"); holderIn(err) != "a" || server.writes != 1 {
					t.Fatalf("too early: got %v after %d writes", err, server.writes)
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
	server.put(t, ourLease, heldBy("a", "2020"))
	_, release := mustTake(t, &Lock{Duration: LeaseDuration}, c, "a")
	if release(); server.get(ourLease, "spec", "holderIdentity") != "" {
		t.Errorf("the Lease is left as %v", server.get(ourLease, "spec"))
	}
}

func TestIndispensableHolderOutlastsAnOutageButNotATakeover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := newAPIServer()
		lock := &Lock{Duration: LeaseDuration}
		held, release := mustTake(t, lock, c, "a")
		lock.OutlastOutages()
		server.setIntercept(refuseAll(http.StatusServiceUnavailable))
		if <-time.After(5 * LeaseDuration); held.Err() != nil {
			t.Errorf("the outage ended the work: %v", context.Cause(held))
		}
		server.put(t, ourLease, heldBy("b", "2020"))
		server.setIntercept(nil)
		if <-time.After(LeaseDuration / 5); holderIn(context.Cause(held)) != "b" {
			t.Errorf("after the takeover the work's context has %v", context.Cause(held))
		}
		if release(); server.get(ourLease, "spec", "holderIdentity") != "b" {
			t.Error("a released b's Lease")
		}
	})
}

func TestLoserOfARaceDoesNotHoldTheLease(t *testing.T) {
	server, c := newAPIServer()
	server.put(t, ourLease, heldBy("", "2020"))
	server.intercept = func(r *http.Request) int {
		if r.Method == http.MethodPut {
			server.store(ourLease, server.objects[ourLease])
		}
		return 0
	}
	if _, _, err := (&Lock{Duration: LeaseDuration}).Try(t.Context(), c, "a"); holderIn(err) == "" {
		t.Errorf("got %v", err)
	}
}

func TestLeaseThatWasLostIsNotTakenAgain(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *apiServer, *Client){
		"another node has had its turn": func(t *testing.T, server *apiServer, _ *Client) { server.put(t, ourLease, heldBy("", "2020")) },
		"a namesake has taken it":       func(t *testing.T, server *apiServer, _ *Client) { server.put(t, ourLease, heldBy("a", "2020")) },
		"it was deleted": func(t *testing.T, _ *apiServer, c *Client) {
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
				version := server.get(ourLease, "metadata", "resourceVersion")
				if <-time.After(LeaseDuration / 5); !errors.Is(context.Cause(held), ErrLeaseLost) {
					t.Error("the work goes on")
				}
				if release(); server.get(ourLease, "metadata", "resourceVersion") != version {
					t.Errorf("the Lease was written again, as %v", server.get(ourLease, "spec"))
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
		server.setIntercept(refuseAll(http.StatusServiceUnavailable))
		<-time.After(LeaseDuration * 2 / 3)
		server.setIntercept(nil)
		if <-time.After(LeaseDuration); held.Err() != nil {
			t.Fatalf("a short outage ended the work: %v", context.Cause(held))
		}
		server.setIntercept(refuseAll(http.StatusServiceUnavailable))
		if <-time.After(LeaseDuration * 5 / 6); !errors.Is(context.Cause(held), ErrLeaseLost) {
			t.Error("the work goes on")
		}
	})
}
