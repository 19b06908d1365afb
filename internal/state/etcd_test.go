package state

import (
	"slices"
	"strings"
	"testing"
)

func lineage(ids string) Lineage { return strings.Fields(ids) }

func TestOnlyADescendantSucceeds(t *testing.T) {
	for _, tt := range []struct {
		one, other         string
		succeeds, includes bool
	}{
		{"", "", false, true},
		{"a", "", true, true},
		{"a b c", "a", true, true},
		{"a", "a", false, true},
		{"", "a", false, false},
		// Two halves that were each recovered: neither gives way, however often.
		{"b", "a", false, false},
		{"b c", "a", false, false},
	} {
		if one, other := lineage(tt.one), lineage(tt.other); one.Succeeds(other) != tt.succeeds || one.Includes(other) != tt.includes ||
			slices.Contains(one.FormerTips("id"), other.Tip("id")) != tt.succeeds {
			t.Errorf("%+v: got %t, %t", tt, one.Succeeds(other), one.Includes(other))
		}
	}
}

func TestARestoreGoesOnFromAllThatTheNodeKnew(t *testing.T) {
	for _, tt := range []struct{ backup, known, id, want string }{
		{"", "", "x", "x"},
		{"a", "a b", "x", "a b x"},
		{"a b", "a", "x", "a b x"},
		{"a", "b c", "x", "a x"},
		{"a x", "a", "x", "a x"},
		{"a", "a b", "", "a b"},
	} {
		if got := lineage(tt.backup).Then(lineage(tt.known), tt.id); !slices.Equal(got, lineage(tt.want)) {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}
