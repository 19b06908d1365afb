package api

import (
	"slices"

	"kairos-kubeadm/internal/base/pki"
)

// Stage is a step in the replacement of a cluster's keys. No node begins one before all have finished the one before.
type Stage string

// The stages.
const (
	// Trust has the new keys accepted beside the old.
	Trust Stage = "trust"
	// Switch has them used.
	Switch Stage = "switch"
	// Refresh replaces what the old ones have signed or encrypted.
	Refresh Stage = "refresh"
	// Drop has the old ones refused.
	Drop Stage = "drop"
	// Finish takes them out of what the cluster publishes.
	Finish Stage = "finish"
)

// Stages are in their order.
var Stages = []Stage{Trust, Switch, Refresh, Drop, Finish}

// Reached reports whether s is other, or a later one. The empty stage is before all.
func (s Stage) Reached(other Stage) bool {
	return slices.Index(Stages, s) >= slices.Index(Stages, other)
}

// Rotation takes a node to a stage. What it leaves empty is not replaced.
type Rotation struct {
	ID    string `json:"id"`
	Stage Stage  `json:"stage"`
	// ForWorker says that it lacks what a control plane needs.
	ForWorker bool `json:"forWorker,omitempty"`
	// CAs are by their files' names. A worker gets only the cluster's, and without its key.
	CAs map[string]pki.Pair `json:"cas,omitempty"`
	// Kubelet is the node's client certificate under the new CA.
	Kubelet pki.Pair `json:"kubelet,omitzero"`
	// NewTokens says that pods need new service-account tokens. Only a control plane gets the key.
	NewTokens         bool   `json:"newTokens,omitempty"`
	ServiceAccountKey []byte `json:"serviceAccountKey,omitempty"`
	EncryptionKey     []byte `json:"encryptionKey,omitempty"`
	// OnlyOwnToken revokes every bootstrap token but that of the node's file.
	OnlyOwnToken bool `json:"onlyOwnToken,omitempty"`
}

// RotationSummary is how far a node has come in its latest rotation.
type RotationSummary struct {
	ID string `json:"id"`
	// Done is the last stage that it has finished, or "".
	Done Stage `json:"done"`
}
