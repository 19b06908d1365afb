package hub

import (
	"errors"
	"net/http"
	"strings"
	"testing"
)

func (p *pair) leave() error {
	if err := p.Revoke(p.t.Context()); err != nil {
		return err
	}
	return p.Clean(p.t.Context())
}

func TestLeaveResumesAfterAnyWrite(t *testing.T) {
	for n := 0; ; n++ {
		p := newPair(t)
		p.must(p.join())
		mend := p.cutAfter(n)
		if p.leave() == nil {
			p.mustHaveLeft()
			return
		}
		mend()
		p.must(p.leave())
		p.mustHaveLeft()
	}
}

func TestLeaveUndoesAnyPartOfAJoin(t *testing.T) {
	for n, whole := 0, false; !whole; n++ {
		p := newPair(t)
		mend := p.cutAfter(n)
		whole = p.join() == nil
		mend()
		p.must(p.leave())
		p.mustHaveLeft()
	}
}

func TestANodeFinishesWhatLeaveBeganWithoutTheHub(t *testing.T) {
	p := newPair(t)
	p.asNode()
	p.must(p.join())
	hub := p.Hub
	p.Hub = nil
	if err := p.leave(); err == nil || p.member.Get(bindingPath) != nil || p.member.Get(accountPath) != nil {
		t.Fatalf("got %v, with %v", err, p.member.Paths(ourName))
	}
	p.Hub = hub
	p.must(p.FinishLeaving(t.Context()))
	if err := p.join(); !errors.Is(err, ErrOvertaken) {
		t.Errorf("the node registers again: %v", err)
	}
	p.mustHaveLeft()
}

func TestLeaveWinsOverANodeThatIsRegistering(t *testing.T) {
	p := newPair(t)
	p.asNode()
	var left error
	once(p.member, http.MethodPost, "/serviceaccounts", 0, func() { left = p.leave() })
	if err := p.join(); !errors.Is(err, ErrOvertaken) || left != nil {
		t.Fatalf("got %v and %v", err, left)
	}
	p.mustHaveLeft()
}

func TestForgetNeedsTheClustersID(t *testing.T) {
	gone := newPair(t)
	gone.must(gone.join())
	rebuilt := memberOf(t, gone.hub, "rebuilt-id")
	for _, id := range []string{"", "rebuilt-id"} {
		if err := rebuilt.Forget(t.Context(), gone.request.Registration, id); err == nil || !strings.Contains(err.Error(), "shop-id") || len(gone.hub.Paths("shop")) != 3 {
			t.Fatalf("with the ID %q: got %v, and the hub has %v", id, err, gone.hub.Paths("shop"))
		}
	}
	rebuilt.must(rebuilt.Forget(t.Context(), gone.request.Registration, "shop-id"))
	rebuilt.must(rebuilt.join())
	rebuilt.mustBeRegistered()
}
