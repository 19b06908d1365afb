package api

// Purpose is what a worker wants its turn for. It is the value of a label.
type Purpose string

// The purposes.
const (
	ForUpgrade Purpose = "upgrade"
	ForReboot  Purpose = "reboot"
)

// TurnAwaited is the wait of a worker that has asked for a turn.
const TurnAwaited Reason = "TurnAwaited"
