package settings

import (
	"cmp"
	"slices"
)

const revisionsKept = 50

// Revisions is the cluster's history of something that control planes replace as a whole, such as an add-on.
type Revisions struct {
	// Generation counts the changes.
	Generation int `json:"generation"`
	// Recent are the latest revisions, oldest first.
	Recent []string `json:"recent"`
}

// Seen is a node's own revision when it last looked, and the generation which that goes with. Nodes store it.
type Seen struct {
	Revision   string `json:"revision"`
	Generation int    `json:"generation"`
}

// Standing is how a node's revision relates to the cluster's.
type Standing int

// The standings.
const (
	// Stale: the cluster's is another, and stays.
	Stale Standing = iota
	// Current: the cluster's is the same.
	Current
	// News: it should replace the cluster's.
	News
)

// Latest is the cluster's revision, or "".
func (r Revisions) Latest() string {
	if len(r.Recent) == 0 {
		return ""
	}
	return r.Recent[len(r.Recent)-1]
}

// With returns the history after revision has been published.
func (r Revisions) With(revision string) Revisions {
	recent := append(slices.Clone(r.Recent), revision)
	return Revisions{Generation: r.Generation + 1, Recent: recent[max(0, len(recent)-revisionsKept):]}
}

// Judge weighs a node's own revision, and returns what the node should remember. As with the
// settings, only a change on the node itself is news, and only if no other node was there first.
func (r Revisions) Judge(own string, seen Seen) (Standing, Seen) {
	switch {
	case r.Latest() == "":
		return News, seen
	case r.Latest() == own:
		return Current, Seen{own, r.Generation}
	case seen.Revision == "":
		// With an old text the node is that far behind, so catching up half-way is no news.
		return Stale, Seen{own, cmp.Or(r.generationOf(own, len(r.Recent)), r.Generation)}
	case seen.Revision == own:
		return Stale, seen
	}
	if generation := r.generationOf(own, r.Generation-seen.Generation); generation > 0 {
		return Stale, Seen{own, generation}
	}
	return News, seen
}

// generationOf is the first of the last few generations that had revision, or 0.
func (r Revisions) generationOf(revision string, few int) int {
	few = min(max(0, few), len(r.Recent))
	if i := slices.Index(r.Recent[len(r.Recent)-few:], revision); i >= 0 {
		return r.Generation - few + i + 1
	}
	return 0
}
