// Package fingerprint tells values apart without keeping them. Fingerprints are stored, so the method never changes.
package fingerprint

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Of is a hash that is equal for values that are equal as JSON.
func Of[T any](value T) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // Callers pass only what was decoded from JSON or is stored as it.
	return hex.EncodeToString(hash.Sum(nil))
}

// Short is a short fingerprint.
func Short[T any](value T) string { return Of(value)[:16] }
