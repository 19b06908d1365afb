package api

import "time"

// Repairs are those that a node has made.
type Repairs struct {
	// Counts has them all, by reason.
	Counts map[Reason]int `json:"counts"`
	// Latest are the last few, oldest first.
	Latest []Repaired `json:"latest"`
}

// Total is how many there have been.
func (r Repairs) Total() (total int) {
	for _, count := range r.Counts {
		total += count
	}
	return total
}

// Repaired is one repair. It is noted when it begins.
type Repaired struct {
	// Number counts the node's repairs from one. Reason is its action's.
	Number  int       `json:"number"`
	Reason  Reason    `json:"reason"`
	At      time.Time `json:"at"`
	Message string    `json:"message"`
	// Lost says what could not be saved. It is empty if nothing is lost.
	Lost string `json:"lost,omitempty"`
}

// Text is the message, and what was lost.
func (r Repaired) Text() string {
	if r.Lost == "" {
		return r.Message
	}
	return r.Message + " Lost: " + r.Lost + "."
}

// repairsInText is for how long a person is told of a repair that has lost nothing.
const repairsInText = 30 * 24 * time.Hour
