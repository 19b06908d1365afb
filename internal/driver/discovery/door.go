package discovery

// Door is what a probe of the endpoint found.
type Door int

// What may be at the endpoint.
const (
	// DoorUnknown: the probe says nothing, as when the network is down or the name does not resolve.
	DoorUnknown Door = iota
	// DoorSilent: refused, timed out or closed. A fresh cluster's endpoint is like this, and so is a dead one's.
	DoorSilent
	// DoorBusy: something answers but cannot yet say whose it is.
	DoorBusy
	// DoorForeign: a cluster that does not know our token.
	DoorForeign
	// DoorWrongCA: it knows our token, but its CA is not the pinned one.
	DoorWrongCA
	// DoorOurs: a cluster that has proved that it knows our token.
	DoorOurs
)
