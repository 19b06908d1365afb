// Package publish shows each node's status in its cluster, as annotations of
// its Node and as events, and reads them back. The annotations are for users'
// scripts, so none is ever renamed.
package publish

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
)

const (
	prefix         = api.AnnotationPrefix
	stateKey       = prefix + "state"
	reasonKey      = prefix + "reason"
	messageKey     = prefix + "message"
	sinceKey       = prefix + "since"
	expiryKey      = prefix + "certificate-expiry"
	lastBackupKey  = prefix + "last-backup"
	healthKey      = prefix + "health"
	conditionsKey  = prefix + "conditions"
	fileKey        = prefix + "file-revision"
	fileDiffersKey = prefix + "file-differs"
	repairsKey     = prefix + "repairs"

	// longestMessage is what the API allows an event.
	longestMessage = 1024
)

// sameState reports whether a Node's annotations have the state and the reason of s.
func sameState(s api.Status, present map[string]string) bool {
	return present[stateKey] == string(s.Kind) && present[reasonKey] == string(s.Reason)
}

// changes are the annotations to set, or with "" to remove, for a Node to show s.
func changes(s api.Status, boot string, present map[string]string) map[string]string {
	wanted := map[string]string{
		stateKey: string(s.Kind), reasonKey: string(s.Reason), messageKey: shortened(s.Message),
		sinceKey: stamp(s.Since), expiryKey: "", lastBackupKey: "",
		api.BootAnnotation: boot, healthKey: string(s.Health), conditionsKey: encoded(s.Conditions),
		api.SettingsAnnotation: string(s.Revisions.Settings), fileKey: string(s.Revisions.File), fileDiffersKey: "",
	}
	if s.Endpoint != "" {
		wanted[api.EndpointAnnotation] = s.Endpoint
	}
	if s.Repairs != nil {
		wanted[repairsKey] = strconv.Itoa(s.Repairs.Total())
	}
	if s.Revisions.FileDiffers {
		wanted[fileDiffersKey] = "true"
	}
	// A node has no role while it is being reset.
	if s.Role != "" {
		wanted[api.ResetAnnotation] = ""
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

// untold are the repairs that are newer than what a Node shows. Many were made while there was no API to tell.
func untold(s api.Status, present map[string]string) []api.Repaired {
	if s.Repairs == nil {
		return nil
	}
	told, _ := strconv.Atoi(present[repairsKey]) // A new Node has been told of none.
	if told > s.Repairs.Total() {
		// The machine has been wiped since.
		told = 0
	}
	return slices.DeleteFunc(slices.Clone(s.Repairs.Latest), func(repair api.Repaired) bool { return repair.Number <= told })
}

// encoded leaves out the times, which a restart of the service may change.
func encoded(conditions api.Conditions) string {
	if len(conditions) == 0 {
		return ""
	}
	shown := slices.Clone(conditions)
	for i, c := range shown {
		shown[i].Cause, shown[i].Remedy, shown[i].Since = shortened(c.Cause), shortened(c.Remedy), time.Time{}
	}
	text, _ := json.Marshal(shown) // It holds only strings.
	return string(text)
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
