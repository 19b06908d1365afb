package hub

import (
	"fmt"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/hub"
)

var tokenTroubles = map[hub.TokenState]string{
	hub.TokenDue:      "its token is due",
	hub.TokenRefused:  "its token no longer works",
	hub.TokenOutdated: "this cluster's CA or token has changed",
}

// tokenWarning is "" unless the hub's credentials need renewing, and this node cannot see to that.
func (n facts) tokenWarning() string {
	h := n.Hub
	if h.Token == "" {
		return ""
	}
	warning := fmt.Sprintf("The hub needs new credentials, since %s.", tokenTroubles[h.Token])
	if ends := h.Record.Expires; !ends.IsZero() && !n.Now.Before(ends) {
		warning = fmt.Sprintf("The hub's token expired on %s.", api.Day(ends))
	} else if !ends.IsZero() && h.Token != hub.TokenRefused {
		warning += fmt.Sprintf(" The present token expires on %s.", api.Day(ends))
	}
	switch renews := h.File != nil && h.Record.Follows(h.File.Fingerprint); {
	case renews && h.Work.Error == "":
		return ""
	case renews:
		return warning + " Renewing has failed, and is repeated until it succeeds."
	case h.Record.ByCommand:
		return warning + " Run `hub join` again."
	}
	return warning + " Only a control plane with the newest hub section renews them. If there is none, put the section back or run `hub join`."
}
