package settings

import (
	"strings"
	"testing"
)

func TestJudge(t *testing.T) {
	for _, tt := range []struct {
		name, history, own string
		seen               Seen
		want               Standing
		remember           Seen
	}{
		{"the first is news", "", "a", Seen{}, News, Seen{}},
		{"the same", "a b", "b", Seen{}, Current, Seen{"b", 2}},
		{"a node that joins changes nothing", "a b", "x", Seen{}, Stale, Seen{"x", 2}},
		{"until it is edited", "a b", "y", Seen{"x", 2}, News, Seen{"x", 2}},
		{"an unchanged node is stale", "a b", "a", Seen{"a", 1}, Stale, Seen{"a", 1}},
		{"a node that joins with an old text is that far behind", "a b c", "a", Seen{}, Stale, Seen{"a", 1}},
		{"one that catches up half-way is stale", "a b c", "b", Seen{"a", 1}, Stale, Seen{"b", 2}},
		{"going back on purpose is news", "a b", "a", Seen{"b", 2}, News, Seen{"b", 2}},
		{"a history that was cut back", "a", "c", Seen{"b", 9}, News, Seen{"b", 9}},
	} {
		var history Revisions
		for revision := range strings.FieldsSeq(tt.history) {
			history = history.With(revision)
		}
		if got, seen := history.Judge(tt.own, tt.seen); got != tt.want || seen != tt.remember {
			t.Errorf("%s: got %v %v", tt.name, got, seen)
		}
	}
}
