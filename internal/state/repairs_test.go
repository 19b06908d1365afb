package state

import (
	"testing"
	"time"

	"kairos-kubeadm/internal/api"
)

func TestAttemptsAtOneRepairCountOnce(t *testing.T) {
	var all Repairs
	repair := api.Repaired{Reason: "Mend", At: time.Unix(1e9, 0)}
	for range 5 {
		all.Begin(repair)
	}
	if all.Total() != 1 || all.NotHolding("Mend", repair.At) {
		t.Errorf("five attempts gave %+v", all)
	}
	repair.At = repair.At.Add(repairsWithin)
	if all.Begin(repair); all.Total() != 2 {
		t.Errorf("one that was never closed hides the next: %+v", all)
	}
}

func TestTheListIsBoundedAndTheCountIsNot(t *testing.T) {
	var all Repairs
	for range 100 {
		all.Begin(api.Repaired{Reason: "Mend"})
		all.End("Mend")
	}
	if shown := all.Shown(); len(all.Latest) != repairsKept || len(shown.Latest) != repairsShown || shown.Total() != 100 || shown.Latest[repairsShown-1].Number != 100 {
		t.Errorf("got %+v", all)
	}
}
