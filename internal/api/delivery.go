package api

// DeliverySummary is how update files reach a node.
type DeliverySummary struct {
	// Held are the serials of the files that it has verified, the newest first.
	Held []int64 `json:"held,omitempty"`
}
