package api

import (
	"slices"

	"kairos-kubeadm/domain"
)

// The waits that a command reports in the service's place.
const (
	Starting          Reason = "Starting"
	ServiceNotRunning Reason = "ServiceNotRunning"
	Unreachable       Reason = "Unreachable"
)

// The blocks of a cloud-config that cannot be used.
const (
	ConfigInvalid Reason = "ConfigInvalid"
	ConfigMissing Reason = "ConfigMissing"
)

// AwaitingConfirmation is the wait of a node whose new cloud-config is on trial, and UndoConfig the action that ends that.
const (
	AwaitingConfirmation Reason = "AwaitingConfirmation"
	UndoConfig           Reason = "UndoConfig"
)

// WasReset is the block of a node that has been, which the cluster also shows for it.
const WasReset Reason = "WasReset"

// Unusable says what is wrong with a desired state that has no Cluster.
func Unusable(desired domain.Desired) *Decision {
	if desired.Spare != nil {
		return Blocked(ConfigMissing, "The cloud-config is a spare's, and only a machine that has never been in a cluster enrols. "+
			"Give it its own cloud-config and run `kairos-kubeadm apply`, or install it anew.")
	} else if len(desired.Problems) == 0 {
		return Blocked(ConfigMissing, "The cloud-config has no `cluster:` block. Add one, then reboot or run `kairos-kubeadm apply`.")
	}
	details := append(slices.Clone(desired.Problems[1:]), "Correct it, then reboot or run `kairos-kubeadm apply`.")
	return Blocked(ConfigInvalid, "The cloud-config has a mistake: %s", desired.Problems[0]).With(details)
}
