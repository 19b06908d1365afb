package state

import (
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/store"
)

const (
	repairsKept  = 20
	repairsShown = 5

	// A repair has not held if it was needed this often within this time.
	repairsInARow = 3
	repairsWithin = 24 * time.Hour
)

// Repairs is the content of repairs.json. It is a file of its own, so that it outlasts a restore and a damaged state.
type Repairs struct {
	Format int `json:"format"`
	api.Repairs
	// Open has the reasons of those that were begun and not finished, so that another attempt is not counted again.
	Open []api.Reason `json:"open,omitempty"`
	// Forgiven is the number of the last one that an operator has seen to.
	Forgiven int `json:"forgiven,omitempty"`
}

// RepairsFile is where they are.
var RepairsFile = store.File[Repairs]{Path: paths.Repairs, Format: 1, Mending: "delete it", FormatOf: func(r *Repairs) *int { return &r.Format }}

// Begin adds a repair, unless an attempt at it is open.
func (r *Repairs) Begin(repair api.Repaired) {
	if r.isOpen(repair.Reason, repair.At) {
		return
	}
	if r.Counts == nil {
		r.Counts = map[api.Reason]int{}
	}
	r.Counts[repair.Reason]++
	repair.Number = r.Total()
	r.End(repair.Reason)
	r.Latest, r.Open = append(r.Latest[max(0, len(r.Latest)+1-repairsKept):], repair), append(r.Open, repair.Reason)
}

// isOpen gives up on one whose end a power cut has kept from being written.
func (r *Repairs) isOpen(reason api.Reason, now time.Time) bool {
	return slices.Contains(r.Open, reason) && slices.ContainsFunc(r.Latest, func(repair api.Repaired) bool {
		return repair.Reason == reason && now.Sub(repair.At).Abs() < repairsWithin
	})
}

// End closes it.
func (r *Repairs) End(reason api.Reason) {
	r.Open = slices.DeleteFunc(r.Open, func(open api.Reason) bool { return open == reason })
}

// NotHolding reports whether a repair has been needed so often that another would only hide a failing disk.
func (r Repairs) NotHolding(reason api.Reason, now time.Time) bool {
	count := 0
	for _, repair := range r.Latest {
		if repair.Reason == reason && repair.Number > r.Forgiven && now.Sub(repair.At).Abs() < repairsWithin {
			count++
		}
	}
	return count >= repairsInARow && !r.isOpen(reason, now)
}

// Shown is what the status has of them, or nil.
func (r Repairs) Shown() *api.Repairs {
	if len(r.Latest) == 0 {
		return nil
	}
	return &api.Repairs{Counts: r.Counts, Latest: r.Latest[max(0, len(r.Latest)-repairsShown):]}
}
