// Package publish shows each node's status in its cluster, as annotations of
// its Node and as events, and reads them back. The annotations are for users'
// scripts, so none is ever renamed.
package publish

import (
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
)

const (
	prefix        = "kairos-kubeadm.io/"
	stateKey      = prefix + "state"
	reasonKey     = prefix + "reason"
	messageKey    = prefix + "message"
	sinceKey      = prefix + "since"
	expiryKey     = prefix + "certificate-expiry"
	lastBackupKey = prefix + "last-backup"

	// longestMessage is what the API allows an event.
	longestMessage = 1024
)

// sameState reports whether a Node's annotations have the state and the reason of s.
func sameState(s api.Status, present map[string]string) bool {
	return present[stateKey] == string(s.Kind) && present[reasonKey] == string(s.Reason)
}

// changes are the annotations to set, or with "" to remove, for a Node to show s.
func changes(s api.Status, present map[string]string) map[string]string {
	wanted := map[string]string{
		stateKey: string(s.Kind), reasonKey: string(s.Reason), messageKey: shortened(s.Message),
		sinceKey: stamp(s.Since), expiryKey: "", lastBackupKey: "",
	}
	if sameState(s, present) && present[sinceKey] != "" {
		// A restart of the service is no change.
		delete(wanted, sinceKey)
	}
	if s.NextExpiry != nil {
		wanted[expiryKey] = stamp(s.NextExpiry.Expires)
	}
	if s.Backup != nil {
		wanted[lastBackupKey] = stamp(s.Backup.Created)
	}
	for key, value := range wanted {
		if present[key] == value {
			delete(wanted, key)
		}
	}
	return wanted
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// shortened is valid UTF-8, so that it comes back from the API as it was sent.
func shortened(message string) string {
	const more = "..."
	if len(message) > longestMessage {
		message = message[:longestMessage-len(more)] + more
	}
	return strings.ToValidUTF8(message, "")
}
