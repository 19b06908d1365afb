// Package delay lets time pass for as long as a context lasts.
package delay

import (
	"context"
	"time"
)

// For reports whether the whole time has passed before ctx ended.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
