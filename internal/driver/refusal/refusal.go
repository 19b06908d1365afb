// Package refusal tells a program that refuses its settings from one that fails for another reason.
package refusal

import (
	"errors"
	"regexp"
	"strings"

	"kairos-kubeadm/utils/command"
)

// refused matches what the flag parsers and feature gates of Kubernetes and etcd say, up to the end of the line.
var refused = regexp.MustCompile(`(?m)(unknown (shorthand )?flag: |flag provided but not defined: |invalid (argument|(boolean )?value) "|` +
	`unrecognized feature gate: |cannot set feature gate |\w+ is enabled, but depends on features |failed to validate kubelet configuration).*$`)

// In returns the refusal in a program's failure, or "". The same settings would be refused again.
func In(err error) string {
	if err == nil {
		return ""
	}
	said := err.Error()
	if failed, ok := errors.AsType[*command.Error](err); ok {
		said = failed.Stderr
	}
	return strings.TrimSpace(refused.FindString(said))
}
