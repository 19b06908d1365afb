package agent

import (
	"flag"
	"os"
	"testing"
)

// TestMain seeds the property tests, so that every run tries the same cases. -rapid.seed overrides it.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}
