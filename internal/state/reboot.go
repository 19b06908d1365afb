package state

// Reboot is synced before a node is drained for one, and lasts until it takes pods again.
type Reboot struct {
	// WasReady says that the Node was, so that it is not back before it is again.
	WasReady bool `json:"wasReady,omitempty"`
}
