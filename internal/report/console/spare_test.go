package console

import (
	"strings"
	"testing"

	"kairos-kubeadm/internal/api"
)

func TestASparesText(t *testing.T) {
	const want = `== This machine (if you see this more than once, read the lowest) =============
  Name:       spare
  Address:    192.0.2.11
  Fleet:      shops
  Serial no.: PF3K2A71
  MAC:        52:54:00:12:34:56
  State:      This is a spare machine. It waits for a USB stick that says which
              machine it is to be.
  What to do: Plug in the stick from your support, and leave it in. If you have
              none, call your support and read this out.
  Code:       SpareWaiting
===============================================================================

`
	spare := func(decision *api.Decision, serial string, refusal api.Reason) string {
		s := statusOf(decision)
		s.Node, s.Spare = "spare", &api.SpareSummary{Fleet: "shops", SerialNumber: serial, MACs: []string{"52:54:00:12:34:56"}, Refusal: refusal}
		return text(s, oneAddress)
	}
	if got := spare(api.Wait("SpareWaiting", "hush"), "PF3K2A71", ""); got != want {
		t.Errorf("got\n%s", got)
	}
	got := spare(api.Blocked("EnrolmentRefused", "hush"), "a\\e\x1b[2J", "CutShort")
	if !strings.Contains(got, "Serial no.: a?e?[2J\n") || !strings.Contains(got, "Code:       EnrolmentRefused, CutShort\n") || strings.Contains(got, "hush") {
		t.Errorf("got\n%s", got)
	}
}
